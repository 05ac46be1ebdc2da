#include "core/machine/stopped_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

namespace prof {

const char* const kUnwindLibrary = "libunwind-aarch64.so.8";

std::optional<StoppedRegisters> read_stopped_registers(int32_t tid) {
  user_regs_struct all{};
  iovec place{&all, sizeof all};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) != 0) return std::nullopt;
  const bool is_narrow = place.iov_len != sizeof all;
  if (is_narrow) {  // r13 and r15, among registers of 32 bits.
    all.sp = all.regs[6] >> 32;
    all.pc = all.regs[7] >> 32;
  }
  StoppedRegisters registers{{std::begin(all.regs), std::end(all.regs)}, all.sp, is_narrow};
  registers.words.insert(registers.words.end(), {all.sp, all.pc});
  registers.program_counter = all.pc;
  place = {&registers.thread_pointer, sizeof registers.thread_pointer};
  ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &place);
  // The kernel has forgotten the call by now, and has stepped back to one that is to be begun again.
  constexpr uint32_t kCall = 0xd4000001;
  const auto around = static_cast<uint64_t>(ptrace(PTRACE_PEEKTEXT, tid, all.pc - 4, nullptr));
  registers.is_in_system_call = static_cast<uint32_t>(around) == kCall || around >> 32 == kCall;
  return registers;
}

}  // namespace prof
