// The kernel has settled whether to restart the call before it stops the thread, so prof has to wind it back. By then
// the result has replaced the first argument in x0, and a tracer cannot get at the kernel's copy.
#include "core/machine/interrupted_call.h"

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

/// 0 if it cannot be read.
uint64_t word_at(int32_t tid, uint64_t address) {
  uint64_t word = 0;
  read_process_memory(tid, {address}, {reinterpret_cast<uint8_t*>(&word), sizeof word});
  return word;
}

uint64_t signal_set(int32_t tid, std::string_view field) {
  return parse_integer<uint64_t>(status_field(tid, field).value_or(""), 16).value_or(UINT64_MAX);
}

int64_t switches_of(int32_t tid) {
  return parse_integer<int64_t>(status_field(tid, "voluntary_ctxt_switches").value_or("")).value_or(-1);
}

bool is_handler_due(int32_t tid) {
  siginfo_t cause{};
  const bool is_for_signal =
      ptrace(PTRACE_GETSIGINFO, tid, nullptr, &cause) != 0 || cause.si_code >> 8 != PTRACE_EVENT_STOP;
  const uint64_t due = (signal_set(tid, "SigPnd") | signal_set(tid, "ShdPnd")) & ~signal_set(tid, "SigBlk");
  return ((due | (is_for_signal ? 1UL << ((cause.si_signo - 1) & 63) : 0)) & signal_set(tid, "SigCgt")) != 0;
}

/// The note holds if all else about the call is the same, and the thread has left the CPU since only for this stop.
std::optional<uint64_t> noted_argument(int32_t tid, const user_regs_struct& all, const CallNote& note) {
  std::string_view rest = trimmed(note.call);
  if (parse_integer<uint64_t>(take_word(rest)) != all.regs[8] || switches_of(tid) > note.switches + 1)
    return std::nullopt;
  std::array<std::optional<uint64_t>, 8> words;
  for (std::optional<uint64_t>& word : words) {
    const std::string_view text = take_word(rest);
    if (text.starts_with("0x")) word = parse_integer<uint64_t>(text.substr(2), 16);
  }
  const bool is_same = std::equal(&words[1], &words[6], &all.regs[1]) && words[6] == all.sp && words[7] == all.pc;
  return is_same ? words[0] : std::nullopt;
}

// A thread that is coming back from a handler, to a call that the signal has interrupted, is due its EINTR. The
// signal's frame ends in the saved context and a frame record. If it was on another stack it is missed, and the
// program sees what it would have if the signal had come just before the call.
bool is_leaving_handler(int32_t tid, const user_regs_struct& all) {
  const uint64_t context = (all.sp - 16) / 16 * 16 - sizeof(ucontext_t);
  return word_at(tid, context + offsetof(ucontext_t, uc_mcontext.sp)) == all.sp &&
         word_at(tid, context + offsetof(ucontext_t, uc_mcontext.pc)) == all.pc;
}

/// For a wait that began too late to be noted: the process's epoll descriptor, if it has only one.
std::optional<uint64_t> implied_argument(int32_t tid, const user_regs_struct& all) {
  const bool is_plain_wait = (all.regs[8] == SYS_epoll_pwait || all.regs[8] == SYS_epoll_pwait2) && all.regs[4] == 0;
  if (!is_plain_wait || is_leaving_handler(tid, all)) return std::nullopt;
  int patience = 256;  // The thread is held meanwhile.
  std::optional<uint64_t> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", tid), error), end; !error && entry != end;
       entry.increment(error)) {
    if (--patience < 0) return std::nullopt;
    if (std::error_code closed; std::filesystem::read_symlink(*entry, closed) != "anon_inode:[eventpoll]") continue;
    if (found) return std::nullopt;
    found = parse_integer<uint64_t>(entry->path().filename().native());
  }
  return error ? std::nullopt : found;
}

}  // namespace

CallNote note_call(int32_t tid) {
  const int64_t switches = switches_of(tid);
  return {read_file(fmt::format("/proc/{}/syscall", tid)).value_or(""), switches};
}

void restart_interrupted_call(int32_t tid, const CallNote& note) {
  constexpr uint32_t kSvc = 0xd4000001;
  user_regs_struct all{};
  iovec place{&all, sizeof all};
  // close has done its work even when it is interrupted.
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) != 0 || place.iov_len != sizeof all ||
      static_cast<int64_t>(all.regs[0]) != -EINTR || all.regs[8] == SYS_close ||
      static_cast<uint32_t>(word_at(tid, all.pc - sizeof kSvc)) != kSvc || is_handler_due(tid)) {
    return;
  }
  std::optional<uint64_t> argument = noted_argument(tid, all, note);
  if (!argument) argument = implied_argument(tid, all);
  if (!argument) return;
  all.regs[0] = *argument;
  all.pc -= sizeof kSvc;
  ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &place);
}

}  // namespace prof
