// One recording: wires a target, its sources of events, the unwinder and the symbolizer together.
#pragma once

#include <functional>
#include <memory>

#include "cli/record_options.h"
#include "cli/target.h"
#include "core/heap/heap_source.h"
#include "core/process/wait_source.h"
#include "core/recorder/recorder.h"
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
  NamingOptions with_progress(NamingOptions naming);

  void wait_for_end(const std::function<bool()>& is_done);
  Profile name_samples(const Recording& recording, std::unique_lock<std::mutex> pause);
  void show_progress();
  void warn_of_survivors();
  /// `pause` holds the recorder back, and is let go as soon as the facts have been copied.
  Profile heap_profile(int64_t snapshot, std::unique_lock<std::mutex> pause);
  void describe(Profile& profile, RunFacts facts);

  const RecordOptions& options_;
  Target& target_;
  Console& console_;
  Warnings warnings_;
  ModuleTable modules_;
  Symbolizer symbolizer_;
  std::unique_ptr<Sampler> sampler_;  ///< Null only for a heap profile where perf_event is refused.
  std::unique_ptr<HeapSource> heap_source_;
  const Nanoseconds start_time_ = now(CLOCK_REALTIME);
  Nanoseconds start_ = now();
  std::unique_ptr<HeapBook> heap_;
  JitCode jit_;
  Collector collector_;
  std::unique_ptr<WaitSource> wait_source_;
  std::unique_ptr<Recorder> recorder_;  ///< While it runs.
  bool has_view_ = false;
  std::vector<Recording::Tally> seen_;
  Nanoseconds seen_until_ = 0;
  Nanoseconds duration_ = 0;
  Nanoseconds naming_started_ = 0;
  int64_t snapshots_ = 0;
};

}  // namespace prof
