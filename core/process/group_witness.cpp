#include "core/process/group_witness.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/base/clock.h"

namespace prof {
namespace {

[[noreturn]] void answer_until_closed(int channel) {
  prctl(PR_SET_NAME, "signal-witness");  // So that `pkill prof` does not look like a signal to the group.
  for (int number = 0; TEMP_FAILURE_RETRY(read(channel, &number, sizeof number)) == sizeof number;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    const timespec patience = to_timespec(20 * kMillisecond);  // The kernel signals a group's members one by one.
    const bool received = sigtimedwait(&wanted, nullptr, &patience) == number;
    send(channel, &received, sizeof received, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupWitness::GroupWitness() {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  channel_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  const timeval patience{.tv_sec = 1};
  setsockopt(channel_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  pid_ = fork();
  if (pid_ == 0) {
    channel_.close();
    answer_until_closed(childs_end.get());
  }
}

GroupWitness::~GroupWitness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool GroupWitness::also_received(int signal_number) {
  bool received = false;
  return send(channel_.get(), &signal_number, sizeof signal_number, MSG_NOSIGNAL) > 0 &&
         read(channel_.get(), &received, sizeof received) > 0 && received;
}

}  // namespace prof
