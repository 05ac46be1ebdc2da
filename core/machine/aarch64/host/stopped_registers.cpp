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
  return registers;
}

}  // namespace prof
