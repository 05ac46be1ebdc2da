// `prof record` and `prof heap`: start or attach to a target, record it, and deliver the profiles.
#include <unistd.h>

#include "cli/closing.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "cli/shim_launch.h"

namespace prof {
namespace {

/// What a recording has built up. Taking it apart piece by piece would cost more than the exit that soon follows.
struct Work {
  Session session;
  Profile profile;
};

int record(const RecordOptions& options, Console& console) {
  if (options.quiet) console.be_quiet();
  Outputs outputs(options.output, true);
  const auto stats = options.stats_path.empty() ? nullptr : std::make_unique<OutputFile>(options.stats_path);
  JitSwitches switches(options.jit, options.command);
  Command::Options command{switches.launch().command, {}, switches.launch().environment};
  if (outputs.uses_stdout() || options.stats_path == "-") command.streams[STDOUT_FILENO] = STDERR_FILENO;
  const auto ring = options.heap ? std::make_unique<HeapRing>(*options.heap) : nullptr;
  if (ring) preload_shim(command, *ring);
  Target target = options.command.empty() ? Target(options.pids) : Target(command);
  raise_descriptor_limit();

  std::unique_ptr<Work> work(new Work{{options, target, switches, ring.get(), outputs.naming(), console}});
  bool delivered = true;
  work->session.run(
      {.on_snapshot = [&](const Profile& snapshot) { delivered &= deliver_snapshot(snapshot, outputs, console); }});
  if (ring && options.takes_samples)
    delivered &= deliver_beside(work->session.sampled_profile(), outputs, "cpu", console);
  work->profile = ring ? work->session.heap_profile() : work->session.sampled_profile();
  delivered &= deliver(work->profile, outputs, stats.get(), console);
  if (target.is_command() && !target.has_exited()) {  // After -d.
    work.reset();
    target.wait([&] { return target.has_exited(); }, std::nullopt, 3600 * kSecond);
  }
  std::ignore = work.release();
  if (!target.is_command()) return delivered ? 0 : kFailed;
  return delivered ? target.status().value_or(kWrapperFailed) : kWrapperFailed;
}

/// Whether the command line means to wrap a command, even if it is wrong in some other way.
bool wraps_command(Arguments arguments, const RecordOptions& options) {
  const auto separator = std::ranges::find(arguments, "--");
  return !options.command.empty() || (separator != arguments.end() && std::next(separator) != arguments.end());
}

}  // namespace

int parse_and_run(bool (RecordOptions::*parse)(Arguments), int (*run)(const RecordOptions&, Console&),
                  Arguments arguments, Console& console) {
  RecordOptions options;
  try {
    return (options.*parse)(arguments) ? run(options, console) : 0;
  } catch (const LaunchError& error) {
    console.error(error.what());
    return error.status();
  } catch (const std::exception& error) {
    if (!wraps_command(arguments, options)) throw;
    console.error(error.what());
    return kWrapperFailed;
  }
}

int run_record(Arguments arguments, Console& console) {
  return parse_and_run(&RecordOptions::parse_for_record, record, arguments, console);
}

int run_heap(Arguments arguments, Console& console) {
  return parse_and_run(&RecordOptions::parse_for_heap, record, arguments, console);
}

}  // namespace prof
