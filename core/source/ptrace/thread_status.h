// What /proc says of one thread, read again and again.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/base/clock.h"

namespace prof {

struct ThreadStatus {
  char state = 0;  ///< As `ps` shows it.
  /// Where its program's code and first stack lie. An exec changes them.
  std::array<uint64_t, 3> layout{};
  uint64_t mapped_bytes = 0;
  Nanoseconds ticked_cpu = 0;
  Nanoseconds reaped_cpu = 0;  ///< Of the children that its process has waited for.
  bool has_execed = false;     ///< Since it was born.
};

struct ThreadTimes {
  Nanoseconds cpu = 0;
  Nanoseconds queued = 0;  ///< Ready to run, but without a CPU.
};

/// Empty if it has gone.
std::optional<ThreadStatus> thread_status(int32_t pid, int32_t tid);
/// Exact for a thread that is not running, where the kernel keeps such statistics.
ThreadTimes thread_times(int32_t pid, int32_t tid, const ThreadStatus& status);
/// A setuid program gets no privileges if an ordinary user is tracing its exec, and most execs soon follow a fork.
bool may_spoil_exec(int32_t pid, int32_t tid, const ThreadStatus& status);
/// The processes that the thread has started.
std::vector<int32_t> children_of(int32_t pid, int32_t tid);

}  // namespace prof
