#include "core/source/ptrace/job_stops.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>

namespace prof {
namespace {

// Signal handlers use these.
std::array<struct sigaction, NSIG> earlier_actions;
std::atomic<int> wanted_stop = 0;  ///< Stays set until prof has been continued.
std::atomic<bool> is_deferred = false;
std::atomic<bool> is_stopping = false;

void stop_if_free() {
  if (wanted_stop == 0 || is_deferred || is_stopping.exchange(true)) return;
  if (const int number = wanted_stop; number != 0) {
    struct sigaction own {};
    sigaction(number, &earlier_actions[static_cast<size_t>(number)], &own);
    raise(number);
    sigaction(number, &own, nullptr);
    wanted_stop = 0;
  }
  is_stopping = false;
}

void on_signal(int number) {
  const int saved = errno;
  wanted_stop = number;
  stop_if_free();
  errno = saved;
}

void install() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) {
    struct sigaction& earlier = earlier_actions[static_cast<size_t>(number)];
    sigaction(number, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

}  // namespace

bool defer_job_stops() {
  static std::once_flag installed;
  std::call_once(installed, install);
  is_deferred = true;
  return wanted_stop == 0;
}

void allow_job_stops() {
  is_deferred = false;
  stop_if_free();
}

}  // namespace prof
