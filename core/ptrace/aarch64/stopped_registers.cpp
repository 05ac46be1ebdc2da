#include "core/ptrace/stopped_registers.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <csignal>
#include <filesystem>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

constexpr uint64_t kSvcSize = 4;

template <class T>
bool set_registers(int32_t tid, int set, T value) {
  iovec place{&value, sizeof value};
  return ptrace(PTRACE_SETREGSET, tid, set, &place) == 0;
}

/// 0 if it cannot be read.
uint64_t word_at(int32_t tid, uint64_t address) {
  uint64_t word = 0;
  read_process_memory(tid, {address}, {reinterpret_cast<uint8_t*>(&word), sizeof word});
  return word;
}

uint64_t signal_set(int32_t tid, std::string_view field) {
  return parse_integer<uint64_t>(status_field(tid, field).value_or(""), 16).value_or(UINT64_MAX);
}

/// The result has replaced it in x0. /proc shows the kernel's copy, but only while the thread has a call's number.
std::optional<uint64_t> first_argument(int32_t tid, int call) {
  if (!set_registers(tid, NT_ARM_SYSTEM_CALL, call)) return std::nullopt;
  const std::string line = read_file(fmt::format("/proc/{}/syscall", tid)).value_or("");
  set_registers(tid, NT_ARM_SYSTEM_CALL, -1);
  std::string_view rest = line;
  if (parse_integer<int>(take_word(rest)) != call) return std::nullopt;
  const std::string_view word = take_word(rest);
  return word.starts_with("0x") ? parse_integer<uint64_t>(word.substr(2), 16) : std::nullopt;
}

// A thread that is just coming back from a handler, to a call that the signal has interrupted, looks exactly the same.
// Its EINTR is due to it, and the kernel's copy of the argument is then whatever the handler left in x0.
bool may_be_leaving_handler(int32_t tid, const user_regs_struct& all, uint64_t argument) {
  uint64_t handled = signal_set(tid, "SigCgt");
  // Faults do not interrupt calls, and the last two are libc's own.
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, 32, 33})
    handled &= ~(1UL << (number - 1));
  // A signal's frame ends in the saved context and a frame record, unless it is on another stack.
  const uint64_t context = (all.sp - 16) / 16 * 16 - sizeof(ucontext_t);
  if (word_at(tid, context + offsetof(ucontext_t, uc_mcontext.sp)) == all.sp &&
      word_at(tid, context + offsetof(ucontext_t, uc_mcontext.pc)) == all.pc) {
    return true;
  }
  if (handled == 0) return false;
  std::error_code ignored;
  return (all.regs[8] != SYS_epoll_pwait && all.regs[8] != SYS_epoll_pwait2) ||
         std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", tid, argument), ignored) !=
             "anon_inode:[eventpoll]";
}

// The kernel has settled whether to restart the call before it stops the thread, so prof has to wind it back.
void restart_interrupted_call(int32_t tid, user_regs_struct& all) {
  constexpr uint32_t kSvc = 0xd4000001;
  // close has done its work even when it is interrupted.
  if (static_cast<int64_t>(all.regs[0]) != -EINTR || all.regs[8] == SYS_close ||
      static_cast<uint32_t>(word_at(tid, all.pc - kSvcSize)) != kSvc) {
    return;
  }
  siginfo_t cause{};
  const bool is_for_signal =
      ptrace(PTRACE_GETSIGINFO, tid, nullptr, &cause) != 0 || cause.si_code >> 8 != PTRACE_EVENT_STOP;
  const uint64_t due = (signal_set(tid, "SigPnd") | signal_set(tid, "ShdPnd")) & ~signal_set(tid, "SigBlk");
  const uint64_t coming = due | (is_for_signal ? 1UL << ((cause.si_signo - 1) & 63) : 0);
  if ((coming & signal_set(tid, "SigCgt")) != 0) return;  // A handler comes first, so the call was to fail anyway.
  const std::optional<uint64_t> argument = first_argument(tid, static_cast<int>(all.regs[8]));
  if (!argument || may_be_leaving_handler(tid, all, *argument)) return;
  all.regs[0] = *argument;
  all.pc -= kSvcSize;
  set_registers(tid, NT_PRSTATUS, all);
}

}  // namespace

const char* const kUnwindLibrary = "libunwind-aarch64.so.8";

std::optional<uint64_t> read_stopped_registers(int32_t tid, ThreadCapture& capture) {
  user_regs_struct all{};
  iovec place{&all, sizeof all};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) != 0) return std::nullopt;
  const bool is_narrow = place.iov_len != sizeof all;
  if (is_narrow) {  // r13 and r15, among registers of 32 bits.
    all.sp = all.regs[6] >> 32;
    all.pc = all.regs[7] >> 32;
  } else {
    restart_interrupted_call(tid, all);
  }
  capture.abi = is_narrow ? SampleEvent::Abi::k32Bit : SampleEvent::Abi::k64Bit;
  capture.has_only_sp_and_pc = false;
  capture.registers.assign(std::begin(all.regs), std::end(all.regs));
  capture.registers.insert(capture.registers.end(), {all.sp, all.pc});
  return all.sp;
}

}  // namespace prof
