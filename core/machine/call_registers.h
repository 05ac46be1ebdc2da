// The registers that /proc shows of a thread that is asleep. Each CPU has its own source for this.
#pragma once

#include <cstdint>
#include <span>

namespace prof {

/// perf_event's numbers for the stack pointer, the pc, and then the arguments of a system call, as far as their
/// registers still hold them during the call. Code may keep anything there: vfork keeps its return address.
std::span<const uint8_t> call_registers();

}  // namespace prof
