// Follows the processes of a recording through their events, and keeps what is known of their generated code in step.
#pragma once

#include "core/record/plan.h"

namespace prof {

/// One thread at a time may use it.
class ProcessTracker {
 public:
  /// What an event has put an end to.
  struct Ending {
    std::vector<int32_t> tids;
    std::optional<uint32_t> image;  ///< If the process has exited, or has become another program.
  };

  /// The references must outlive it.
  ProcessTracker(const Plan& plan, ModuleTable& modules, JitSwitches& switches, Warnings& warnings);

  /// Call it before each batch of events.
  void poll();
  void take(const MapEvent& mapping);
  void take(const ForkEvent& fork, Nanoseconds time);
  Ending take(const NameEvent& name, Nanoseconds time);
  Ending take(const ExitEvent& exit);

  Thread thread_of(Process& process, int32_t tid, Nanoseconds time);
  /// What stands for the thread of a sample whose process is gone or cannot be seen. Empty for any other sample.
  std::optional<Thread> stand_in_for(const SampleEvent& sample) const;
  /// Null if the loss does not say whose it is.
  const std::string* name_for(const LossEvent& loss);

  /// Gives `cut` what its frames refer to.
  void describe_frames(Cut& cut) const;
  /// At the end of a period that has no sample from before `start`: gives its cut the files that no process maps any
  /// more.
  void release(Nanoseconds start, Cut& cut);

  ProcessTable& table() { return table_; }
  JitCode& jit() { return jit_; }

 private:
  Ending ending_of(int32_t pid) const;

  ModuleTable& modules_;
  /// Earlier cuts may point to these, so they are kept until the cut that releases them has surely been handed over.
  std::vector<std::shared_ptr<const Module>> released_;
  JitCode jit_;
  ProcessTable table_;
};

}  // namespace prof
