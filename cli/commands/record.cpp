// `prof record` and `prof heap`: start or attach to a target, record it, and deliver the profiles.
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/commands/shim_launch.h"
#include "cli/commands/wrapping.h"
#include "cli/terminal/run_view.h"

namespace prof {
namespace {

int record(const RecordOptions& options, Console& console) {
  const Plan& plan = options.plan;
  if (options.delivery.is_quiet) console.be_quiet();
  Destinations destinations(options.delivery, std::bind_front(&Console::error, &console));
  JitSwitches switches = switches_for(plan);
  Command::Options command = command_of(plan, switches);
  if (destinations.outputs().uses_stdout() || options.delivery.stats_path == "-")
    command.streams[STDOUT_FILENO] = STDERR_FILENO;
  const auto ring = plan.heap ? std::make_unique<HeapRing>(*plan.heap) : nullptr;
  if (ring && !plan.heap->injects) preload_shim(command, *ring);
  Target target = target_of(options, command);
  OutputFile::reserve_descriptor();

  Warnings warnings;
  RunView view(console, warnings, options.delivery.timing.writes_periods());
  return record_and_wait(target, console, [&] {
    const Progress* progress = nullptr;
    const auto show_progress = [&] {
      if (!target.is_command()) view.show(*progress);
    };
    auto session = std::make_unique<Session>(plan, target, switches, ring.get(), destinations, warnings,
                                             Audience{[&](const auto&... cut) { view.show(cut...); },
                                                      std::bind_front(&Console::status, &console), show_progress});
    progress = &session->progress();
    console.show(warnings);
    session->run();
    const bool has_succeeded = session->finish();
    // Taking it apart piece by piece would cost more than the exit, if that is to follow at once.
    if (!target.is_command() || target.has_exited()) std::ignore = session.release();
    return has_succeeded;
  });
}

}  // namespace

int run_record(Arguments arguments, Console& console) {
  return parse_and_run(&RecordOptions::parse_for_record, record, arguments, console);
}

int run_heap(Arguments arguments, Console& console) {
  return parse_and_run(&RecordOptions::parse_for_heap, record, arguments, console);
}

}  // namespace prof
