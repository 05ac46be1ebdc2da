#include "cli/commands/shim_launch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "core/heap/diverter.h"
#include "core/process/helper_program.h"
#include "jit/runtimes/runtime.h"

namespace prof {
namespace {

/// Beside the program in a build tree, or in the library folder of its installation.
std::string find_shim() {
  std::error_code ignored;
  const std::filesystem::path home = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const std::filesystem::path installed = (home / PROF_SHIM_FOLDER).lexically_normal();
  for (const std::filesystem::path& folder : {home, installed}) {
    std::string path = folder / wire::kShimName;
    // The loader splits LD_PRELOAD at these, and has no escape for them. The descriptor stays open until prof exits.
    const bool is_spellable = path.find_first_of(" :$") == std::string::npos;
    if (is_spellable && access(path.c_str(), R_OK) == 0) return path;
    if (const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC); fd >= 0)
      return fmt::format("/proc/{}/fd/{}", getpid(), fd);
  }
  throw Error(fmt::format("{} is neither in {} nor in {}", wire::kShimName, home.string(), installed.string()),
              "install prof again, or copy it there");
}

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
  prepend("LD_PRELOAD", find_shim());
  // For a sanitizer build that a script starts, which would otherwise end at once.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  command.environment[wire::kVariable] = ring.locator();
}

}  // namespace prof
