// Has a stopped thread of another process make system calls, in such a way that it finds its own way back if prof dies.
// Each CPU has its own source for this.
//
// The errand's code makes the call that is in the registers, closes four descriptors, restores the signal mask and the
// registers, and jumps to where the thread was. It uses no stack. While prof lives, it stops the thread after each
// call.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace prof {

/// As ptrace's NT_PRSTATUS has them.
using RegisterFile = std::array<uint64_t, 34>;

struct SystemCall {
  long number = 0;
  std::array<uint64_t, 6> arguments{};
};

/// Whether system calls would destroy nothing of the thread's but its general registers.
bool survives_errand(int32_t tid);

/// The code for `address`, to bring back a thread that had `saved`. The signal mask is to lie just before it. Empty if
/// the thread is out of its reach.
std::optional<std::vector<uint8_t>> errand_code(const RegisterFile& saved, uint64_t address);

/// For the thread to make `call` through the code at `address`, or with no call to go on from after it. `descriptors`
/// is the address of four ints.
RegisterFile errand_registers(RegisterFile saved, uint64_t address, const std::optional<SystemCall>& call,
                              uint64_t descriptors);

/// Just after a call. An error's number is negated.
int64_t result_of_call(const RegisterFile& registers);

}  // namespace prof
