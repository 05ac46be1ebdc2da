// The kernel's tracepoints that show who ends a wait.
#pragma once

#include <optional>

#include "core/base/descriptor.h"

namespace prof {

struct WakeTracepoints {
  uint64_t waking = 0;      ///< The id of sched:sched_waking.
  size_t woken_offset = 0;  ///< Of the thread's id in its records.
  /// Those ids are of the first PID namespace. If prof is in another, this is the id of sched:sched_switch, whose
  /// samples pair them with prof's.
  std::optional<uint64_t> switching;
};

/// Empty unless tracefs can be read. Where that is not mounted, root gets a mount that is in no folder and goes at
/// once.
std::optional<WakeTracepoints> find_wake_tracepoints();

}  // namespace prof
