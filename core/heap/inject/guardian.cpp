#include "core/heap/inject/guardian.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/heap/inject/patches.h"

namespace prof {
namespace {

// It is to outlive a signal to prof's group or name, and to keep nobody waiting for the end of prof's output.
[[noreturn]] void stand_guard(HeapRing& ring, int lifeline) {
  prctl(PR_SET_NAME, "heap-guardian");
  setsid();
  dup2(lifeline, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  char nothing = 0;
  std::ignore = TEMP_FAILURE_RETRY(read(STDIN_FILENO, &nothing, 1));
  try {
    remove_all_patches(ring);
    ring.discard();
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

Guardian::Guardian(HeapRing& ring) {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Descriptor its_end(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  pid_ = fork();
  if (pid_ == 0) stand_guard(ring, its_end.get());
}

Guardian::~Guardian() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

}  // namespace prof
