#include "core/machine/interrupted_call.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include <cerrno>
#include <cstddef>

namespace prof {

// The stop destroys nothing here: the call's number is kept, and its arguments are not in the result's register.
CallNote note_call(int32_t /*tid*/) { return {}; }

void restart_interrupted_call(int32_t tid, const CallNote& /*note*/) {
  // The kernel's own code for "run the call again, unless a signal handler comes first". Most calls give it themselves.
  constexpr int64_t kRestartUnlessHandled = -514;
  constexpr uint64_t kSegmentOf32Bits = 0x23;
  user_regs_struct all{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &all) != 0) return;
  const auto call = static_cast<int32_t>(all.orig_rax);
  // close has done its work even when it is interrupted.
  if (call >= 0 && call != (all.cs == kSegmentOf32Bits ? 6 : SYS_close) && static_cast<int64_t>(all.rax) == -EINTR)
    ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
}

}  // namespace prof
