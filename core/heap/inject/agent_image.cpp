#include "core/heap/inject/agent_image.h"

#include <fmt/format.h>

#include "core/base/embedded.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/binary/symbol_table.h"

PROF_EMBED(carried_agent, PROF_AGENT_FILE)

namespace prof {
namespace {

AgentImage describe_agent(Bytes bytes) {
  const std::unique_ptr<ElfFile> file = ElfFile::open(memory_file(as_text(bytes)), "agent");
  if (!file) throw Error("cannot unpack the agent: " + errno_text(errno), "check `ulimit -f` and `ulimit -n`");
  const ElfFile::Section* variables = file->section(".bss");
  if (variables == nullptr || !file->section_bytes(".rela.dyn").empty() || !file->section_bytes(".data").empty() ||
      !file->segments().front().executable)
    throw Error("prof's agent has been built so that it needs a loader",
                "build prof with GCC or Clang, and report this");
  std::map<std::string_view, uint64_t> symbols;
  for_each_function(
      *file, [&](const Symbol& symbol, bool /*is_defined*/) { symbols[symbol.name] = symbol.range.start.value; });
  for_each_variable(*file, [&](const Symbol& symbol) { symbols[symbol.name] = symbol.range.start.value; });
  AgentImage image{.file = bytes,
                   .path = wire::kAgentPath + file->build_id().substr(0, 16),
                   .code_size = file->segments().front().range.end.value,
                   .ring = (variables->range.end.value / AgentImage::kAlignment + 1) * AgentImage::kAlignment,
                   .connection = symbols.at("prof_connection"),
                   .mode = symbols.at("prof_mode"),
                   .patches = symbols.at("prof_patches")};
  image.name = image.path.substr(image.path.find(':') + 1);
  for (size_t action = 0; action < image.handlers.size(); ++action)
    image.handlers[action] = symbols.at(fmt::format("prof_handler_{}", action));
  return image;
}

}  // namespace

const AgentImage& AgentImage::carried() {
  static const AgentImage image = describe_agent(carried_agent());
  return image;
}

std::optional<ProcessAddress> AgentImage::find_in(std::span<const MappedFile> mappings) const {
  const auto found =
      std::ranges::find(mappings, path, [](const MappedFile& each) { return without_deleted_mark(each.path); });
  return found == mappings.end() ? std::nullopt : std::optional(found->range.start);
}

}  // namespace prof
