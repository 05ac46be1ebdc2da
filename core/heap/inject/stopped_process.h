// Stops every thread of a process for a moment.
//
// Each stop has a tracer thread of its own, whose exit lets all of them go in one step, just as prof's death would. No
// stop is ever collected, so a signal that a thread has stopped for stays with it.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <mutex>
#include <vector>

#include "core/base/address.h"
#include "core/base/byte_reader.h"
#include "core/base/descriptor.h"
#include "core/machine/interrupted_call.h"

namespace prof {

/// Only the work that it is passed to may use it.
class StoppedProcess {
 public:
  /// False if the moment is a bad one, and it is to be called again at another.
  using Work = absl::FunctionRef<bool(StoppedProcess&)>;

  /// False if the process has ended. Throws Error, and whatever `work` throws.
  static bool hold(int32_t pid, Work work);
  /// Calls `start`, which lets the process exec, and holds it before its new program's first instruction.
  static bool hold_after_exec(int32_t pid, absl::FunctionRef<void()> start, Work work);

  int32_t pid() const { return pid_; }
  std::vector<int32_t> threads() const;
  /// That which it was about to get as it stopped, and gets when it goes on; else 0.
  int signal_of(int32_t tid) const { return threads_.at(tid).signal; }

  /// Lets threads run for an instant until none is at one of the `places`, or is in a signal's handler that will return
  /// to one. False if some stay.
  bool clear(const std::vector<ProcessRange>& places);

  enum class Stop : uint8_t { kNone, kGone, kPlain, kSignal, kCall, kExec };
  /// Resumes one thread with ptrace's `request`, and waits some seconds for its next stop.
  Stop step(int32_t tid, int request);
  /// Whether the latest step has come to none.
  bool is_stuck() const { return is_stuck_; }
  /// Keeps it from being delivered.
  int take_signal(int32_t tid) { return std::exchange(threads_.at(tid).signal, 0); }

  /// Code too. False, with errno set, on failure.
  bool write(ProcessAddress address, Bytes bytes);

 private:
  struct Thread {
    CallNote note;
    Stop stop = Stop::kNone;
    int signal = 0;
  };

  explicit StoppedProcess(int32_t pid) : pid_(pid) {}

  /// Calls `trace` on a new thread, and meanwhile `beside`.
  void run(absl::FunctionRef<void()> trace, absl::FunctionRef<void()> beside);
  void reap_the_dead();
  bool seize(int32_t tid, long options);
  void resume(int32_t tid, int request);
  Stop look_at(int32_t tid);
  /// False if a thread cannot be traced, or has not stopped in time.
  bool stop_all();
  bool is_at(int32_t tid, const std::vector<ProcessRange>& places);

  int32_t pid_;
  Nanoseconds patience_ = 0;  ///< With up to a hundred threads.
  Nanoseconds deadline_ = 0;
  int refusal_ = 0;
  bool is_stuck_ = false;
  std::map<int32_t, Thread> threads_;
  Descriptor memory_;
  std::vector<uint64_t> stack_;

  std::mutex mutex_;
  std::vector<int32_t> seized_;  ///< Guarded by `mutex_`.
};

}  // namespace prof
