// Gathers the circumstances of a recording, on which its advice rests.
#pragma once

#include <atomic>

#include "core/process/target.h"
#include "core/profile/profile.h"

namespace prof {

struct Launch;

/// The main thread owns it.
class RunObserver {
 public:
  /// `tasks_ended` is a running total. The arguments must outlive this.
  RunObserver(const Target& target, const Launch& launch, const std::atomic<int64_t>& tasks_ended);
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  ~RunObserver();

  /// A profile's span begins.
  void start();
  /// The last one has ended.
  void stop();
  /// The kernel has charged the command this much more CPU time than its events have counted.
  void note_exit_time(Nanoseconds time) { exit_time_ = time; }
  /// Those that the runtimes were started with, which a script may have changed.
  void note_environments(std::string environments) { environments_ = std::move(environments); }

  /// For a profile of the span so far, which has all its other facts.
  void describe(Profile& profile) const;

 private:
  struct Reading;

  bool is_attach() const { return !target_.is_command() && !target_.scope(); }
  Reading read() const;
  void find_runtimes(const Profile& profile, Circumstances& seen) const;

  const Target& target_;
  const Launch& launch_;
  const std::atomic<int64_t>& tasks_ended_;
  std::unique_ptr<Reading> first_;
  std::unique_ptr<Reading> last_;
  Nanoseconds exit_time_ = 0;
  std::string environments_;
  std::string attached_settings_;  ///< The arguments and the environment of the processes.
};

}  // namespace prof
