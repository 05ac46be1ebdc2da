#include "core/machine/stopped_registers.h"

#include <sys/ptrace.h>
#include <sys/user.h>

namespace prof {

const char* const kUnwindLibrary = "libunwind-x86_64.so.8";

std::optional<StoppedRegisters> read_stopped_registers(int32_t tid) {
  constexpr uint64_t kSegmentOf32Bits = 0x23;
  user_regs_struct all{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &all) != 0) return std::nullopt;
  return StoppedRegisters{{all.rax, all.rbx, all.rcx, all.rdx, all.rsi, all.rdi, all.rbp, all.rsp, all.rip, all.r8,
                           all.r9, all.r10, all.r11, all.r12, all.r13, all.r14, all.r15},
                          all.rsp,
                          all.cs == kSegmentOf32Bits,
                          all.fs_base,
                          static_cast<int64_t>(all.orig_rax) >= 0,
                          all.rip};
}

}  // namespace prof
