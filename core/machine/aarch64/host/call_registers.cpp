#include "core/machine/call_registers.h"

#include <asm/perf_regs.h>

#include <array>

namespace prof {

// No frame is described by an argument's register here: a return address stays in the link register.
std::span<const uint8_t> call_registers() {
  static constexpr std::array<uint8_t, 2> kNumbers = {PERF_REG_ARM64_SP, PERF_REG_ARM64_PC};
  return kNumbers;
}

}  // namespace prof
