// The recording of a running target: its sources, the pipeline, and the threads that join them.
#pragma once

#include "core/record/facts/run_observer.h"
#include "core/record/recorder.h"
#include "core/record/sources.h"

namespace prof {

/// The main thread makes the calls, and none but join() waits.
class LiveRecording {
 public:
  /// Each is called on the unwinding thread.
  struct Listeners {
    std::function<void(const Module*)> on_first_use;  ///< See StackResolver.
    std::function<void(Cut)> on_cut;
    std::function<void(std::exception_ptr)> on_end;  ///< See Recorder.
  };

  /// Sets the sources on the target. `ring` is null unless the target gets the heap shim. The arguments must outlive
  /// this. Throws Error.
  LiveRecording(const Plan& plan, Target& target, JitSwitches& switches, HeapRing* ring, ModuleTable& modules,
                Warnings& warnings, Listeners listeners);

  void start(bool is_paused);
  /// Lets a command run. Throws Error.
  void start_target() {
    sources_.start_command([&] { target_.start(); });
  }
  /// For `is_wanted`, see Cut.
  void request(Occasion occasion, bool is_wanted) { recorder_->request(request_for(occasion, is_wanted)); }
  /// Whether the target has ended, or a thread has failed.
  bool is_over();
  /// Asks for the last cuts.
  void stop() { recorder_->stop(request_for(Occasion::kEnd)); }
  /// Returns whether its threads have done without a failure, other than for want of memory.
  bool join();

  const Progress& progress() const { return pipeline_.progress(); }

 private:
  CutRequest request_for(Occasion occasion, bool is_wanted = false);
  // These are called on the unwinding thread.
  void cut(const CutRequest& request);
  void note_stop(const std::exception_ptr& failure);

  const Plan& plan_;
  Target& target_;
  Warnings& warnings_;
  Listeners listeners_;
  const Nanoseconds reaped_before_ = cpu_of_reaped_commands();
  bool has_failed_ = false;
  Sources sources_;
  Pacing pacing_{sources_.interval(), now()};
  Pipeline pipeline_;
  RunObserver observer_;
  std::unique_ptr<Recorder> recorder_;
};

}  // namespace prof
