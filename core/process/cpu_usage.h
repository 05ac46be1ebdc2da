// Where CPU time went that no sample shows, by the kernel's own counts. What cannot be read is 0.
#pragma once

#include <map>
#include <span>

#include "core/base/clock.h"

namespace prof {

/// A thread's turns on a CPU.
struct Turns {
  Nanoseconds length = 0;
  Nanoseconds delay = 0;  ///< For how long it was ready before them.
  int64_t sleeps = 0;     ///< How many it has ended itself.
};
Turns turns_of(int32_t pid, int32_t tid);

/// Over all CPUs, since the boot.
struct MachineTime {
  Nanoseconds busy = 0;
  Nanoseconds stolen = 0;  ///< By a hypervisor.
};
MachineTime machine_time();

/// With that of the children that it has waited for.
Nanoseconds cpu_time_of(int32_t pid);
/// The same for each descendant of `roots`, but for prof and its own.
std::map<int32_t, Nanoseconds> cpu_time_below(std::span<const int32_t> roots);

}  // namespace prof
