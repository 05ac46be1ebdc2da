#include "core/source/ptrace/tracer.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "core/process/procfs.h"
#include "core/source/ptrace/job_stops.h"
#include "core/source/refusal.h"

namespace prof {

Tracer::~Tracer() {
  if (alarm_) timer_delete(*alarm_);
  allow_job_stops();
}

bool Tracer::request_stop(int32_t tid, int32_t pid) {
  const bool may_hold = defer_job_stops();
  if (!may_hold || ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
    const int error = may_hold ? errno : EAGAIN;
    // Only its tracer can interrupt it: it was seized under another id, and has taken this one in an exec.
    if (error == EPERM && ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0) {
      requested_.try_emplace(tid);
      return true;
    }
    if (!is_waiting()) allow_job_stops();
    errno = error;
    return false;
  }
  requested_[tid] = note_call(tid);
  // Seizing waits for an exec that is under way, after which the thread has the id of its process.
  if (ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0 && ptrace(PTRACE_INTERRUPT, pid, nullptr, nullptr) == 0) {
    requested_.erase(tid);
    requested_.try_emplace(pid);
  }
  return true;
}

// waitid has no time limit of its own. The alarm repeats, in case it comes just before the call.
void Tracer::set_alarm(Nanoseconds delay) {
  if (!alarm_) {
    struct sigaction action {};
    action.sa_handler = [](int /*number*/) {};
    sigaction(SIGRTMIN, &action, nullptr);
    sigaddset(&action.sa_mask, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
    sigevent event{};
    event.sigev_signo = SIGRTMIN;
    event.sigev_notify = SIGEV_THREAD_ID;
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &alarm_.emplace()) != 0)
      throw Error("cannot make a timer: " + errno_text(errno), "raise `ulimit -i`");
  }
  const itimerspec setting{to_timespec(delay == 0 ? 0 : kMillisecond), to_timespec(delay)};
  timer_settime(*alarm_, 0, &setting, nullptr);
}

void Tracer::collect(int32_t tid, Nanoseconds patience, absl::FunctionRef<void(int32_t)> on_stop) {
  constexpr int kOwnTracees = WEXITED | WSTOPPED | __WALL | __WNOTHREAD;
  const Nanoseconds deadline = now() + patience;
  for (Nanoseconds left = patience; left > 0 && (tid == 0 ? is_waiting() : is_waiting_for(tid));
       left = deadline - now()) {
    siginfo_t change{};
    set_alarm(left);
    const bool has_changed = waitid(P_ALL, 0, &change, kOwnTracees | WNOWAIT) == 0;
    if (!has_changed && errno == ECHILD) requested_.clear();  // A thread that execs gives up its id without a word.
    set_alarm(0);
    if (!has_changed) continue;
    const auto request = requested_.extract(change.si_pid);
    if (change.si_code == CLD_TRAPPED || change.si_code == CLD_STOPPED) {
      restart_interrupted_call(change.si_pid, request ? request.mapped() : CallNote{});
      on_stop(change.si_pid);
      // If it has stopped for a signal and not for us, the signal goes on its way.
      const long signal = change.si_status >> 8 == 0 ? change.si_status : 0;
      if (ptrace(PTRACE_DETACH, change.si_pid, nullptr, signal) != 0)
        requested_.try_emplace(change.si_pid);  // It was killed.
    } else if (status_field(change.si_pid, "PPid") == std::to_string(getpid()) &&
               status_field(change.si_pid, "Tgid") == std::to_string(change.si_pid)) {
      usleep(200);  // The command itself, whose status is for the thread that started it to take.
    } else {
      waitid(P_PID, static_cast<id_t>(change.si_pid), &change, kOwnTracees | WNOHANG);  // Its parent hears of it now.
    }
  }
  if (!is_waiting()) allow_job_stops();
}

void ask_for_short_slice() {
  // The kernel's `sched_attr`, whose header clashes with those of most C libraries.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    uint32_t nice, priority;
    uint64_t runtime, deadline, period;
  } wish{};
  if (syscall(SYS_sched_getattr, 0, &wish, sizeof wish, 0) != 0 || wish.policy != SCHED_OTHER) return;
  wish.runtime = 100 * kMicrosecond;
  syscall(SYS_sched_setattr, 0, &wish, 0);
}

Error explain_ptrace_refusal(int error, int32_t pid) {
  if (std::error_code ignored; std::filesystem::read_symlink("/proc/self", ignored) != std::to_string(getpid()))
    return {"/proc is not that of prof's PID namespace", "mount it afresh, as `unshare --mount-proc` does"};
  if (error == ESRCH || has_ended(pid)) return explain_absence(pid);
  if (const std::string tracer = status_field(pid, "TracerPid").value_or("0"); tracer != "0") {
    return {fmt::format("process {} is being traced by process {}", pid, tracer), "detach that debugger first"};
  }
  if (geteuid() != 0 && !status_field(pid, "Uid").value_or("").starts_with(fmt::format("{0}\t{0}\t", geteuid()))) {
    return explain_foreign_process(pid);
  }
  if (const int64_t scope = kernel_setting("yama/ptrace_scope").value_or(0);
      scope > 0 && (geteuid() != 0 || scope > 2)) {
    return {fmt::format("ptrace is refused because kernel.yama.ptrace_scope is {}", scope),
            scope > 2    ? "only a reboot lowers that, so use the perf sampler"
            : scope == 2 ? "run prof with sudo"
                         : "run prof with sudo, or start the program under prof"};
  }
  return {"ptrace is refused by a seccomp filter or a security policy", "allow it (in Docker: --cap-add SYS_PTRACE)"};
}

}  // namespace prof
