// A time namespace shifts CLOCK_MONOTONIC for the processes in it, and not in perf_event's records.
#pragma once

#include "core/base/clock.h"

namespace prof {

/// How far the process's CLOCK_MONOTONIC is ahead of the kernel's own. 0 if it has gone.
Nanoseconds clock_offset(int32_t pid);
/// The same for prof. Every event's time is on prof's clock, which is that of now().
Nanoseconds own_clock_offset();

}  // namespace prof
