// `prof record` and `prof heap`: start or attach to a target, record it, and deliver the profiles.
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/commands/series.h"
#include "cli/commands/session.h"
#include "cli/commands/shim_launch.h"
#include "cli/terminal/closing.h"
#include "core/base/limits.h"

namespace prof {
namespace {

/// What a recording has built up. Taking it apart piece by piece would cost more than the exit that soon follows.
struct Work {
  Session session;
  Profile profile;
};

/// Where the profiles of one recording go, as they come.
class Delivery {
 public:
  Delivery(const RecordOptions& options, Outputs& outputs, OutputFile* stats, const Target& target, Console& console)
      : outputs_(outputs), stats_(stats), console_(console), hook_(options.after_write, console) {
    const int32_t pid = target.scope() ? getpid() : target.pids().front();
    if (options.timing.every) series_.emplace(options.output, options.keep, pid, stats, hook_, console);
  }

  Session::Watchers watchers() {
    return {.on_snapshot = [this](const Profile& heap) { has_failed_ |= !deliver_snapshot(heap, outputs_, console_); },
            .on_tick = [this] { poll(); },
            .on_period = [this](const Profile& period) { take(period); },
            .on_checkpoint = [this](const Profile& so_far) { take_checkpoint(so_far); }};
  }

  void take(const Profile& profile) {
    if (series_) return series_->add(profile);
    const Outputs::Outcome outcome = deliver(profile, outputs_, stats_, console_);
    has_failed_ |= !outcome.failures.empty();
    for (const std::string& path : outcome.written) hook_.add(path);
  }

  void take_beside(const Profile& profile, const std::string& tag) {
    has_failed_ |= !deliver_beside(profile, outputs_, tag, console_);
  }

  /// Waits for --after-write. Returns whether all has gone well.
  bool finish(Target& target) {
    if (!poll() && target.wait([this] { return poll(); }, std::nullopt, kSecond) == Target::End::kSignal)
      hook_.give_up();
    return !has_failed_ && !hook_.has_failed() && !(series_ && series_->has_failed());
  }

 private:
  bool poll() {
    const bool is_done = hook_.poll();
    if (series_) series_->prune();
    return is_done;
  }

  void take_checkpoint(const Profile& profile) {
    const Outputs::Outcome outcome = outputs_.write_checkpoint(profile);
    const bool has_failed = !outcome.failures.empty();
    if (!std::exchange(checkpoint_failed_, has_failed) && has_failed)
      console_.error("the recording goes on, but its checkpoint failed: " + outcome.failures.front());
  }

  Outputs& outputs_;
  OutputFile* stats_;
  Console& console_;
  AfterWrite hook_;
  std::optional<Series> series_;
  bool has_failed_ = false;
  bool checkpoint_failed_ = false;
};

int record(const RecordOptions& given, Console& console) {
  RecordOptions options = given;
  if (options.quiet) console.be_quiet();
  Outputs outputs(options.output, true);
  if (!outputs.has_files()) options.timing.checkpoint.reset();
  const auto stats = options.stats_path.empty() ? nullptr : std::make_unique<OutputFile>(options.stats_path);
  JitSwitches switches(options.jit, profiled_command(options));
  Command::Options command = command_of(options, switches);
  if (outputs.uses_stdout() || options.stats_path == "-") command.streams[STDOUT_FILENO] = STDERR_FILENO;
  const auto ring = options.heap ? std::make_unique<HeapRing>(*options.heap) : nullptr;
  if (ring) preload_shim(command, *ring);
  Target target = target_of(options, command);
  OutputFile::reserve_descriptor();

  std::unique_ptr<Work> work;
  bool delivered = false;
  try {
    work.reset(new Work{{options, target, switches, ring.get(), outputs.naming(), console}});
    Delivery delivery(options, outputs, stats.get(), target, console);
    work->session.run(delivery.watchers());
    if (ring && options.takes_samples) delivery.take_beside(work->session.sampled_profile(), "cpu");
    work->profile = ring ? work->session.heap_profile() : work->session.sampled_profile();
    delivery.take(work->profile);
    delivered = delivery.finish(target);
  } catch (const std::exception& failure) {
    if (!target.has_started()) throw;
    // Whoever waits for prof is waiting for the command.
    work.reset();
    console.error(explain(failure));
  }
  if (target.is_command() && !target.has_exited()) {  // After -d, or a failure.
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
    if (!(options.*parse)(arguments)) return 0;
    if (!options.command.empty()) exit_at_cpu_limit(kWrapperFailed);
    return run(options, console);
  } catch (const LaunchError& error) {
    console.error(error.what());
    return error.status();
  } catch (const std::exception& error) {
    if (!wraps_command(arguments, options)) throw;
    console.error(explain(error));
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
