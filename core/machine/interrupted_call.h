// Undoes the one effect that a ptrace stop has on a thread: some system calls fail with EINTR.
#pragma once

#include <cstdint>
#include <string>

namespace prof {

/// What the stop is about to destroy of the system call that a thread sleeps in.
struct CallNote {
  std::string call;  ///< As /proc/TID/syscall has it. Empty if there is nothing to note.
  int64_t switches = 0;
};

/// For a thread that is traced, just before it is asked to stop.
CallNote note_call(int32_t tid);

/// If the stop has made a system call fail with EINTR, sets that call to run again.
void restart_interrupted_call(int32_t tid, const CallNote& note);

}  // namespace prof
