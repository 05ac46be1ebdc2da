#include "core/ptrace/stopped_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cerrno>

namespace prof {

const char* const kUnwindLibrary = "libunwind-x86_64.so.8";

std::optional<uint64_t> read_stopped_registers(int32_t tid, ThreadCapture& capture) {
  // The kernel's own code for "run the call again, unless a signal handler comes first". Most calls give it themselves.
  constexpr int64_t kRestartUnlessHandled = -514;
  constexpr uint64_t kSegmentOf32Bits = 0x23;
  user_regs_struct all{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &all) != 0) return std::nullopt;
  const bool is_narrow = all.cs == kSegmentOf32Bits;
  const auto call = static_cast<int32_t>(all.orig_rax);
  // close has done its work even when it is interrupted.
  if (call >= 0 && call != (is_narrow ? 6 : SYS_close) && static_cast<int64_t>(all.rax) == -EINTR) {
    ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
  }
  capture.abi = is_narrow ? SampleEvent::Abi::k32Bit : SampleEvent::Abi::k64Bit;
  capture.has_only_sp_and_pc = false;
  capture.registers = {all.rax, all.rbx, all.rcx, all.rdx, all.rsi, all.rdi, all.rbp, all.rsp, all.rip,
                       all.r8,  all.r9,  all.r10, all.r11, all.r12, all.r13, all.r14, all.r15};
  return all.rsp;
}

}  // namespace prof
