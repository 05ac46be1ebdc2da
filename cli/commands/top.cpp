// `prof top`: the hottest functions of a running process, second by second.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/commands/wrapping.h"
#include "cli/terminal/closing.h"
#include "cli/terminal/live_view.h"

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
  Destinations destinations(options.delivery, {});
  if (destinations.outputs().uses_stdout())
    throw UsageError("the view and -o - both want standard output", "give -o a file");
  JitSwitches switches = switches_for(options.plan);
  Command::Options command = command_of(options.plan, switches);
  HeldOutput held(command);
  Target target = target_of(options, command);
  OutputFile::reserve_descriptor();
  const auto record = [&] {
    Warnings warnings;
    std::optional<LiveView> view;
    std::string ending;  // Empty unless the target has ended.
    // The view goes from a terminal, so its place is taken by the summary of -o, or else by a last table.
    bool shows_table = false;
    const auto close_view = [&] {
      view->close();
      held.pass_on();
      if (!view->was_left() && !ending.empty()) console.say(ending);
      const bool has_timed_out = options.delivery.timing.duration && isatty(STDOUT_FILENO) != 0;
      shows_table = !options.delivery.writes_the_end && !view->was_left() && (!ending.empty() || has_timed_out);
      return shows_table || options.delivery.writes_the_end;
    };
    const auto show = [&](Occasion occasion, const Profile& profile, const Outputs::Outcome& outcome) {
      if (occasion == Occasion::kRecent && outcome.failures.empty()) return view->take_second(profile);
      if (occasion == Occasion::kSave && !outcome.failures.empty()) warnings.add(outcome.failures.front());
      if (occasion != Occasion::kEnd) return view->note(outcome);
      view->close();
      console.show(warnings);
      summarise(occasion, profile, outcome, false, console);
      if (shows_table && outcome.failures.empty()) view->print(profile);
    };
    Session session(
        options.plan, target, switches, nullptr, destinations, warnings,
        {show, std::bind_front(&Console::status, &console), [&] { view->step(); }, close_view, 25 * kMillisecond});
    console.show(warnings);
    view.emplace(options.delivery.output.view, options.live_shape, std::bind_front(&Session::wish, &session));
    session.run();
    if (target.has_exited()) ending = end_of(target);
    const bool has_succeeded = session.finish();
    if (target.is_command() && !target.has_exited()) console.say("the command is still running; Ctrl-C ends it");
    return has_succeeded;
  };
  return record_and_wait(target, console, record, [&] { held.pass_on(); });
}

}  // namespace

int run_top(Arguments arguments, Console& console) {
  return parse_and_run(&RecordOptions::parse_for_top, top, arguments, console);
}

}  // namespace prof
