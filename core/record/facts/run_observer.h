// Gathers what is known of a run besides its samples: what was recorded, and the circumstances on which advice rests.
#pragma once

#include "core/process/cpu_usage.h"
#include "core/process/target.h"
#include "core/profile/circumstances.h"
#include "core/record/cut_request.h"
#include "core/record/pipeline.h"

namespace prof {

/// The unwinding thread owns it. Of the target it reads only what never changes.
class RunObserver {
 public:
  /// The arguments must outlive it.
  RunObserver(const Plan& plan, const Target& target, const Launch& launch, Pipeline& pipeline);

  /// Takes the readings for a cut, which may be slow to make.
  void look(const CutRequest& request);
  /// For the cut that was looked for last.
  void describe(Cut& cut, const CutRequest& request);
  /// For a command that has exited, and has left processes behind.
  void warn_of_survivors(Warnings& warnings) const;

 private:
  struct Reading {
    struct Thread {
      Turns turns;
      bool is_ready = false;
    };

    Nanoseconds time = now();
    MachineTime machine = machine_time();
    int64_t tasks_ended = 0;
    std::map<int32_t, Thread> threads;
    std::map<int32_t, Nanoseconds> children;  ///< The CPU time of those that are not being recorded.

    Nanoseconds longest_delay_since(const Reading& first) const;
  };

  bool is_attach() const { return !target_.is_command() && !target_.scope(); }
  Circumstances circumstances_of(const Profile& profile) const;
  void find_runtimes(const Cut& cut, Circumstances& seen) const;

  const Plan& plan_;
  const Target& target_;
  const Launch& launch_;
  Pipeline& pipeline_;
  Reading first_;  ///< From the start of the profile's span.
  Reading last_;
  std::string attached_settings_;  ///< The arguments and the environment of the processes.
};

}  // namespace prof
