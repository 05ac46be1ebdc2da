#include "jit/runtimes/ruby/layout.h"

#include <elf.h>
#include <fmt/format.h>

#include "jit/reading/interpreter_file.h"
#include "jit/reading/interpreter_reader.h"

namespace prof::ruby {
namespace {

enum ThreadWord : uint8_t {
  kThreadPointer,
  kModule,
  kModules,
  kStorage,
  kContext,
  kStack,
  kStackSize,
  kInnermost,
  kEnd
};

struct ThreadLocal {
  uint64_t offset = 0;  ///< In the file's own block.
  uint32_t symbol = 0;  ///< Its number, if it is exported.
};

template <class Entry, class Take>
void for_each_entry(const ElfFile& file, uint32_t type, Take take) {
  for (const ElfFile::Section& section : file.sections()) {
    ByteReader entries(section.type == type ? section.bytes : Bytes{});
    for (uint32_t number = 0; entries.remaining() >= sizeof(Entry); ++number)
      take(entries.read<Entry>(), section, number);
  }
}

// From 3.3 it is not exported. On x86-64 one small function that is begins by loading it, right after a call.
std::optional<ThreadLocal> find_context(const ElfFile& file, ElfRange small_function) {
  std::optional<ThreadLocal> found;
  for (const uint32_t type : {uint32_t{SHT_SYMTAB}, uint32_t{SHT_DYNSYM}}) {
    for_each_entry<Elf64_Sym>(file, type, [&](const Elf64_Sym& symbol, const ElfFile::Section& table, uint32_t number) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS && table.link < file.sections().size() &&
          text_at(file.sections()[table.link].bytes, symbol.st_name) == "ruby_current_ec")
        found = {symbol.st_value, type == SHT_DYNSYM ? number : 0};
    });
  }
  const Bytes code = slice(file.bytes_at(small_function.start), 0, 32);
  const size_t load = as_text(code).find("\x48\x8b\x80");
  if (found || file.machine() != EM_X86_64 || load == std::string_view::npos) return found;
  const auto offset = ByteReader(code, load + 3).read<int32_t>();
  return offset >= 0 ? std::optional(ThreadLocal{static_cast<uint64_t>(offset)}) : std::nullopt;
}

// The loader writes the file's number into its data, or on arm64 the variable's distance from the thread pointer. The
// program itself is always number 1. A thread's table has 16 bytes for each.
void load_context(const Mapping& mapping, const ThreadLocal& context, RowBuilder& thread) {
  const ElfFile& file = *mapping.elf();
  std::optional<ElfAddress> number;
  std::optional<Elf64_Rela> distance;
  for_each_entry<Elf64_Rela>(file, SHT_RELA, [&](const Elf64_Rela& each, const ElfFile::Section&, uint32_t) {
    if (ELF64_R_SYM(each.r_info) != 0 && ELF64_R_SYM(each.r_info) != context.symbol) return;
    if (file.machine() == EM_X86_64 && ELF64_R_TYPE(each.r_info) == R_X86_64_DTPMOD64) number = {each.r_offset};
    if (file.machine() == EM_AARCH64 && ELF64_R_TYPE(each.r_info) == R_AARCH64_TLSDESC) distance = each;
  });
  const auto offset = static_cast<int64_t>(context.offset);
  if (distance) {
    thread.load(kModule, mapping.to_process({distance->r_offset + 8}));
    const int64_t described = distance->r_addend + (ELF64_R_SYM(distance->r_info) != 0 ? offset : 0);
    thread.set(kContext, {offset - described, kThreadPointer, kModule});
    return;
  }
  number ? thread.load(kModule, mapping.to_process(*number)) : thread.set(kModule, {1, kNoWord, kNoWord, 0, true});
  thread.load(kModules, kThreadPointer, file.machine() == EM_X86_64 ? 8 : 0);
  thread.set(kStorage, {0, kModules, kModule, 4});
  thread.load(kContext, kStorage, offset);
}

Recipe make_recipe(const Mapping& mapping, const Layout& layout, const ThreadLocal& context) {
  Recipe recipe{
      .mark = layout.object_class.value, .first = kInnermost, .end = kEnd, .stride = layout.version < 303 ? 64 : 56};
  RowBuilder thread(recipe.thread);
  load_context(mapping, context, thread);
  thread.load(kStack, kContext, 0);
  thread.load(kStackSize, kContext, 8);
  thread.load(kInnermost, kContext, 16);
  thread.set(kEnd, {0, kStack, kStackSize, 3, true});
  RowBuilder row(recipe.frame);
  row.load(kPc, kFrame, 0);
  row.load(kSequence, kFrame, 16);
  row.load(kSelf, kFrame, 24);
  row.load(kEnvironment, kFrame, 32);
  row.load(kFlags, kEnvironment, 0);
  row.load(kMethod, kEnvironment, -16);
  row.load(kMovedMethod, kMethod, 8);
  row.load(kBody, kSequence, 16);
  row.load(kInstructions, kBody, kInstructionsOfBody);
  row.load(kPath, kBody, kPathOfBody);
  row.load(kLabel, kBody, kLabelOfBody);
  return recipe;
}

}  // namespace

Build identify(const Mapping& mapping) {
  const ElfFile& file = *mapping.elf();
  auto symbols = find_symbols(file, {"ruby_api_version", "rb_current_receiver", "rb_vm_exec", "rb_cObject"});
  if (!symbols.contains("rb_current_receiver") || !symbols.contains("ruby_api_version")) return {};
  const auto [major, minor] =
      ByteReader(file.bytes_at(symbols["ruby_api_version"].start)).read<std::array<uint32_t, 2>>();
  Build build{.version = fmt::format("Ruby {}.{}", major, minor)};
  const std::optional<ThreadLocal> context = find_context(file, symbols["rb_current_receiver"]);
  const bool is_known = (major == 3 && minor >= 1 && minor <= 4) || (major == 4 && minor == 0);
  if (!file.is_64_bit() || !is_known) {
    build.refusal = fmt::format("it is {}, and prof knows 3.1 to 4.0 with 64 bits", build.version);
  } else if (!context) {
    build.refusal = "it has been stripped of the symbol ruby_current_ec";
  } else {
    Layout& layout = build.layout.emplace(Layout{static_cast<int>(100 * major + minor)});
    if (symbols.contains("rb_vm_exec")) layout.loop = symbols["rb_vm_exec"];
    layout.object_class = mapping.to_process(symbols["rb_cObject"].start);
    layout.recipe = make_recipe(mapping, layout, *context);
  }
  return build;
}

}  // namespace prof::ruby
