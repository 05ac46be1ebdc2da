#include "core/machine/call_registers.h"

#include <asm/perf_regs.h>

#include <array>

namespace prof {

std::span<const uint8_t> call_registers() {
  static constexpr std::array<uint8_t, 8> kNumbers = {PERF_REG_X86_SP, PERF_REG_X86_IP, PERF_REG_X86_DI,
                                                      PERF_REG_X86_SI, PERF_REG_X86_DX, PERF_REG_X86_R10,
                                                      PERF_REG_X86_R8, PERF_REG_X86_R9};
  return kNumbers;
}

}  // namespace prof
