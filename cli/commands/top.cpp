// `prof top`: the hottest functions of a running process, second by second.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/terminal/closing.h"
#include "cli/terminal/live_view.h"
#include "core/base/limits.h"

namespace prof {
namespace {

/// Keeps what a command writes to the terminal until the terminal is free again.
class HeldOutput {
 public:
  explicit HeldOutput(Command::Options& command) {
    if (isatty(STDOUT_FILENO) == 0) return;
    const char* folder = std::getenv("TMPDIR");
    file_ = Descriptor(open(folder != nullptr ? folder : "/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600));
    if (!file_) file_ = memory_file({});
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      if (isatty(fd) != 0) command.streams[fd] = file_.get();
    }
    if (isatty(STDIN_FILENO) != 0) command.streams[STDIN_FILENO] = nothing_.get();  // The keys are prof's.
  }

  void pass_on() {
    std::array<char, 65536> chunk;
    for (ssize_t count = 0; file_ && (count = pread(file_.get(), chunk.data(), chunk.size(), passed_)) > 0;
         passed_ += count) {
      write_all(STDOUT_FILENO, {chunk.data(), static_cast<size_t>(count)});
    }
  }

 private:
  Descriptor file_;
  Descriptor nothing_{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  off_t passed_ = 0;
};

std::string end_of(Target& target) {
  if (const std::optional<int> status = target.status()) return fmt::format("the command has exited with {}", *status);
  if (target.scope()) return target.scope()->description() + " has been removed";
  return target.pids().size() == 1 ? fmt::format("process {} has exited", target.pids().front())
                                   : "all the processes have exited";
}

int top(const RecordOptions& options, Console& console) {
  Outputs outputs(options.output, true);
  if (outputs.uses_stdout()) throw UsageError("the view and -o - both want standard output", "give -o a file");
  JitSwitches switches(options.jit, profiled_command(options));
  Command::Options command = command_of(options, switches);
  HeldOutput held(command);
  Target target = target_of(options, command);
  bool delivered = true;
  try {
    NamingOptions naming = outputs.naming();
    naming.lines = true;
    Session session(options, target, switches, nullptr, naming, console);
    LiveView view(options, session, outputs);
    session.run({.is_done = [&] { return view.step(); }});
    view.close();
    held.pass_on();
    const bool has_ended = !view.was_left() && target.has_exited();
    if (has_ended) console.say(end_of(target));
    // The view has gone from a terminal, so its place is taken by the summary of -o, or else by a last table.
    const bool has_timed_out = !view.was_left() && options.timing.duration && isatty(STDOUT_FILENO) != 0;
    if (options.output.paths.empty() && (has_ended || has_timed_out)) view.print_whole();
    // Without -o, only the key writes a file.
    if (!options.output.paths.empty())
      delivered = deliver(session.sampled_profile(), outputs, nullptr, console).failures.empty();
  } catch (const std::exception& failure) {
    if (!target.has_started()) throw;
    console.error(explain(failure));
    delivered = false;
  }
  if (!target.is_command()) return delivered ? 0 : kFailed;
  if (!target.has_exited()) console.say("the command is still running; Ctrl-C ends it");
  const auto has_exited = [&] {
    const bool is_over = target.has_exited();
    held.pass_on();
    return is_over;
  };
  target.wait(has_exited, std::nullopt, 50 * kMillisecond);
  return delivered ? target.status().value_or(kWrapperFailed) : kWrapperFailed;
}

}  // namespace

int run_top(Arguments arguments, Console& console) {
  return parse_and_run(&RecordOptions::parse_for_top, top, arguments, console);
}

}  // namespace prof
