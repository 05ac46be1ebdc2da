#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <array>

#include "cli/commands/commands.h"
#include "core/base/limits.h"

namespace prof {
namespace {

struct CommandEntry {
  std::string_view name;
  std::string_view purpose;
  int (*run)(Arguments, Console&);
};

constexpr auto kCommands = std::to_array<CommandEntry>({
    {"record", "profile a command, or running processes", run_record},
    {"heap", "profile a command's allocations, peak and leaks", run_heap},
    {"report", "show a stored profile's hottest functions, or convert it", run_report},
    {"diff", "show what has changed between two profiles", run_diff},
    {"check", "hold a profile to expectations, for CI", run_check},
    {"top", "watch the hottest functions of a running process", run_top},
    {"dump", "show every thread's stack, once", run_dump},
    {"doctor", "say what works here, and how to fix what does not", run_doctor},
});

std::string usage() {
  std::string text = "Usage: prof COMMAND [OPTIONS]\n\nA sampling profiler for release builds.\n\nCommands:\n";
  for (const CommandEntry& command : kCommands) text += fmt::format("  {:<8} {}\n", command.name, command.purpose);
  return text +
         "\nOptions:\n  -h, --help     show this help\n      --version  show the version\n\n"
         "Start with `prof record -- ./app`, then `prof report`. Each command has its own --help.\n";
}

/// If prof was started with a standard stream closed, none of its own files may take that number. The stand-ins close
/// on exec, so a wrapped command finds them closed as well.
void reserve_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

/// Fresh pages are a large part of prof's cost, above all in a virtual machine. With one heap, and no mappings of their
/// own for middling blocks, what one phase frees is reused by the next.
void reuse_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

int dispatch(Arguments arguments, Console& console) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", usage());
    return kBadUsage;
  }
  const std::string& name = arguments.front();
  if (name == "help" && arguments.size() > 1)
    return dispatch(std::array<std::string, 2>{arguments[1], "--help"}, console);
  if (name == "-h" || name == "--help" || name == "help" || name == "--version") {
    fmt::print("{}", name == "--version" ? "prof " PROF_VERSION "\n" : usage());
    return 0;
  }
  const auto* command = std::ranges::find(kCommands, name, &CommandEntry::name);
  if (command == kCommands.end()) throw UsageError(fmt::format("there is no command '{}'", name), "see `prof --help`");
  return command->run(arguments.subspan(1), console);
}

int run(std::span<char*> words) {
  Console console;
  try {
    return dispatch(std::vector<std::string>(words.begin(), words.end()), console);
  } catch (const UsageError& error) {
    console.error(error.what());
    return kBadUsage;
  } catch (const std::exception& error) {
    console.error(explain(error));
    return kFailed;
  }
}

}  // namespace
}  // namespace prof

int main(int argc, char** argv) {
  prof::reserve_standard_streams();
  prof::reuse_freed_memory();
  prof::survive_file_size_limit();
  prof::exit_at_cpu_limit(prof::kFailed);
  return prof::run_with_ample_stacks([&] { return prof::run({argv + 1, argv + argc}); });
}
