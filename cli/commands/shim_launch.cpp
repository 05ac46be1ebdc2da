#include "cli/commands/shim_launch.h"

#include <fmt/format.h>

#include "cli/commands/shim_file.h"
#include "core/heap/diverter.h"
#include "core/process/helper_program.h"
#include "jit/runtimes/runtime.h"

namespace prof {
namespace {

void check_program(const std::string& name) {
  const std::unique_ptr<ElfFile> program = ElfFile::open(find_program(name));
  if (!program) return;
  if (const std::string_view sanitizer = survey_allocator(*program, false).sanitizer; !sanitizer.empty()) {
    throw Error(
        fmt::format("{} is built with {}, which has its own allocator and refuses prof's shim", name, sanitizer),
        "profile a build without it");
  }
  if (!program->is_64_bit())
    throw Error(name + " is a 32-bit program, which cannot load prof's shim", "use a 64-bit build");
}

}  // namespace

void preload_shim(Command::Options& command, const HeapRing& ring) {
  check_program(command.arguments.front());
  const auto prepend = [&](const char* name, const std::string& first) {
    const std::string own = Launch::setting(name);
    command.environment[name] = own.empty() ? first : first + ':' + own;
  };
  prepend("LD_PRELOAD", path_of_shim());
  // For a sanitizer build that a script starts, which would otherwise end at once.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  command.environment[wire::kVariable] = ring.locator();
}

}  // namespace prof
