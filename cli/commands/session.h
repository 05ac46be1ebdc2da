// One recording: wires a target, its sources of events, the unwinder and the symbolizer together.
#pragma once

#include <functional>
#include <memory>

#include "cli/commands/run_observer.h"
#include "cli/options/record_options.h"
#include "core/heap/heap_source.h"
#include "core/process/helper_program.h"
#include "core/process/target.h"
#include "core/record/recorder.h"
#include "core/source/waits/wait_source.h"
#include "jit/jit_code.h"
#include "symbolize/symbolizer.h"

namespace prof {

class Session {
 public:
  /// `ring` is null unless the command has the heap shim. Throws Error. The arguments must outlive this.
  Session(const RecordOptions& options, Target& target, JitSwitches& switches, HeapRing* ring, NamingOptions naming,
          Console& console);

  struct Watchers {
    /// Gets the heap whenever the user asks for it.
    std::function<void(const Profile&)> on_snapshot;
    /// Called many times a second, by a view that has the terminal meanwhile. True ends the recording.
    std::function<bool()> is_done;
    std::function<void()> on_tick;
    /// They are needed if the timing has periods or checkpoints. The last period is sampled_profile().
    std::function<void(const Profile&)> on_period;
    std::function<void(const Profile&)> on_checkpoint;
  };

  /// Returns at the recording's end.
  void run(const Watchers& watchers);

  /// While it runs: the samples since the last call.
  Profile recent_profile();
  /// While it runs, or after.
  Profile sampled_profile();
  /// After it.
  Profile heap_profile() { return heap_profile(0, {}); }

 private:
  /// The time that one profile covers.
  struct Span {
    Nanoseconds start_time = now(CLOCK_REALTIME);
    Nanoseconds duration = 0;  ///< Without pauses.
    int64_t counted = 0;       ///< The kernel's count of the event; 0 if it is not known.
  };

  NamingOptions with_progress(NamingOptions naming);
  /// Returns the processes whose threads may already be waiting.
  std::vector<int32_t> aim_at_target();

  // These are in session_timing.cpp.
  void wait_for_end(const Watchers& watchers);
  bool is_over(const Watchers& watchers);
  void show_progress();
  /// Brings the recording and the span up to now, and holds the recorder back.
  std::unique_lock<std::mutex> settle();
  void note_time();
  void set_paused(bool is_paused);
  void begin_sampling();
  void write_checkpoint(const Watchers& watchers, Timetable& timetable);
  void end_period(const Watchers& watchers);

  Profile name_samples(const Recording& recording, const Span& span, std::unique_lock<std::mutex> pause);
  void warn_of_survivors();
  bool uses_ptrace() const;
  std::map<int32_t, int64_t> totals();
  void stop_recorder();
  /// `pause` holds the recorder back, and is let go as soon as the facts have been copied.
  Profile heap_profile(int64_t snapshot, std::unique_lock<std::mutex> pause);
  void describe(Profile& profile, const Span& span, RunFacts facts);

  const RecordOptions& options_;
  Target& target_;
  Console& console_;
  Warnings warnings_;
  ModuleTable modules_;
  Symbolizer symbolizer_;
  std::unique_ptr<Sampler> sampler_;  ///< Null only for a heap profile where perf_event is refused.
  std::unique_ptr<HeapSource> heap_source_;
  Span span_;
  Nanoseconds start_ = now();
  std::unique_ptr<HeapBook> heap_;
  JitCode jit_;
  Collector collector_;
  RunObserver observer_;
  std::unique_ptr<WaitSource> wait_source_;
  std::unique_ptr<Recorder> recorder_;  ///< While it runs.
  bool has_view_ = false;
  std::vector<Recording::Tally> seen_;
  Nanoseconds seen_until_ = 0;
  Nanoseconds noted_until_ = 0;
  bool is_paused_ = false;
  const Scope* watched_ = nullptr;  ///< If the sampler follows the target's scope as a whole.
  /// Empty once there has been a pause.
  std::optional<Nanoseconds> reaped_before_ = cpu_of_reaped_commands();
  Nanoseconds exit_time_ = 0;  ///< What the kernel has charged to the command beyond its events' count.
  Nanoseconds last_count_ = 0;
  bool has_ended_a_period_ = false;
  Nanoseconds naming_started_ = 0;
  int64_t snapshots_ = 0;
};

/// The command that the JIT switches are for: none if it only says how long a cgroup or the machine is recorded.
std::vector<std::string> profiled_command(const RecordOptions& options);
Command::Options command_of(const RecordOptions& options, const JitSwitches& switches);
/// Throws Error.
Target target_of(const RecordOptions& options, const Command::Options& command);

}  // namespace prof
