#include "core/ptrace/stopped_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

namespace prof {

const char* const kUnwindLibrary = "libunwind-aarch64.so.8";

std::optional<uint64_t> read_stopped_registers(int32_t tid, ThreadCapture& capture) {
  user_regs_struct all{};
  iovec place{&all, sizeof all};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) != 0) return std::nullopt;
  const bool is_narrow = place.iov_len != sizeof all;
  if (is_narrow) {  // r13 and r15, among registers of 32 bits.
    all.sp = all.regs[6] >> 32;
    all.pc = all.regs[7] >> 32;
  }
  capture.abi = is_narrow ? SampleEvent::Abi::k32Bit : SampleEvent::Abi::k64Bit;
  capture.register_mask = 0;
  capture.registers.assign(std::begin(all.regs), std::end(all.regs));
  capture.registers.insert(capture.registers.end(), {all.sp, all.pc});
  return all.sp;
}

}  // namespace prof
