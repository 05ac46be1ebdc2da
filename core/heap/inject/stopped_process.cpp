#include "core/heap/inject/stopped_process.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "core/machine/stopped_registers.h"
#include "core/process/procfs.h"
#include "core/source/ptrace/job_stops.h"
#include "core/source/ptrace/tracer.h"

namespace prof {
namespace {

constexpr useconds_t kInstant = 20;

siginfo_t peek_at(int32_t tid) {
  siginfo_t change{};
  if (waitid(P_PID, static_cast<id_t>(tid), &change, WEXITED | WSTOPPED | __WALL | WNOHANG | WNOWAIT) != 0)
    change.si_code = CLD_EXITED;
  return change;
}

/// The threads that have not yet stopped must not keep the CPU from the one that is to stop them.
void hurry() {
  const sched_param lowest{.sched_priority = 1};
  if (sched_setscheduler(0, SCHED_FIFO, &lowest) != 0) ask_for_short_slice();
  prctl(PR_SET_TIMERSLACK, 1);
}

}  // namespace

// A thread that execs waits until the tracer has reaped the others, and keeps it waiting in PTRACE_SEIZE meanwhile.
void StoppedProcess::reap_the_dead() {
  const std::lock_guard lock(mutex_);
  for (const int32_t tid : seized_) {
    siginfo_t change = peek_at(tid);
    if (tid != pid_ && change.si_pid == tid && change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED)
      waitid(P_PID, static_cast<id_t>(tid), &change, WEXITED | __WALL | WNOHANG);
  }
}

void StoppedProcess::run(absl::FunctionRef<void()> trace, absl::FunctionRef<void()> beside) {
  defer_job_stops();
  const absl::Cleanup allow = allow_job_stops;
  std::future<void> tracing = std::async(std::launch::async, [&] {
    hurry();
    trace();
  });
  beside();
  while (tracing.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) reap_the_dead();
  tracing.get();
}

// Without TRACESYSGOOD, a stop at a system call would turn into a SIGTRAP if prof died.
bool StoppedProcess::seize(int32_t tid, long options) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, options | PTRACE_O_TRACESYSGOOD) != 0) return false;
  threads_[tid].note = note_call(tid);
  const std::lock_guard lock(mutex_);
  seized_.push_back(tid);
  return true;
}

StoppedProcess::Stop StoppedProcess::look_at(int32_t tid) {
  Thread& thread = threads_.at(tid);
  if (thread.stop != Stop::kNone) return thread.stop;
  const siginfo_t change = peek_at(tid);
  if (change.si_code == 0) return Stop::kNone;
  if (change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED) return thread.stop = Stop::kGone;
  if (change.si_status == (SIGTRAP | 0x80)) return thread.stop = Stop::kCall;
  if (change.si_status >> 8 == PTRACE_EVENT_EXEC) return thread.stop = Stop::kExec;
  restart_interrupted_call(tid, std::exchange(thread.note, {}));
  if (change.si_status >> 8 != 0) return thread.stop = Stop::kPlain;
  thread.signal = change.si_status;
  return thread.stop = Stop::kSignal;
}

void StoppedProcess::resume(int32_t tid, int request) {
  threads_.at(tid).stop = Stop::kNone;
  ptrace(static_cast<__ptrace_request>(request), tid, nullptr, long{take_signal(tid)});
}

StoppedProcess::Stop StoppedProcess::step(int32_t tid, int request) {
  resume(tid, request);
  for (const Nanoseconds end = now() + 10 * kSecond; look_at(tid) == Stop::kNone && now() < end;) usleep(kInstant);
  const Stop stop = look_at(tid);
  is_stuck_ = stop == Stop::kNone;
  return stop;
}

// Only a thread that runs can start another, so a list that is taken once all have stopped is whole. One that is in
// vfork stops only when its child has left their memory.
bool StoppedProcess::stop_all() {
  for (bool is_steady = false; !is_steady;) {
    is_steady = std::ranges::none_of(threads_, [](const auto& each) { return each.second.stop == Stop::kNone; });
    for (const int32_t tid : list_threads(pid_)) {
      if (threads_.contains(tid)) continue;
      const bool is_seized = seize(tid, 0);
      if (const int error = errno; !is_seized && !has_ended(tid)) refusal_ = error;
      is_steady &= !is_seized;
    }
    // Until now they have all run on.
    constexpr int64_t kUsualThreads = 100;
    if (deadline_ == 0) deadline_ = now() + patience_ * std::max(std::ssize(threads_), kUsualThreads) / kUsualThreads;
    for (const auto& [tid, thread] : threads_) {
      if (thread.stop == Stop::kNone) ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
    }
    const auto runs = [&](const auto& each) { return look_at(each.first) == Stop::kNone; };
    while (std::ranges::count_if(threads_, runs) > 0) {
      if (now() > deadline_) return false;
      usleep(kInstant);
    }
    if (refusal_ != 0) return false;
  }
  // The first thread's id may have gone to one that has execed.
  if (threads_.contains(pid_) && threads_.at(pid_).stop == Stop::kGone) return false;
  std::erase_if(threads_, [](const auto& each) { return each.second.stop == Stop::kGone; });
  return !threads_.empty();
}

std::vector<int32_t> StoppedProcess::threads() const {
  std::vector<int32_t> tids;
  tids.reserve(threads_.size());
  for (const auto& [tid, thread] : threads_) tids.push_back(tid);
  return tids;
}

// The kernel keeps a handler's way back on the stack that the handler runs on.
bool StoppedProcess::is_at(int32_t tid, const std::vector<ProcessRange>& places) {
  constexpr size_t kDeepestHandler = 128 << 10;
  const std::optional<StoppedRegisters> registers = read_stopped_registers(tid);
  if (!registers) return true;
  stack_.resize(kDeepestHandler / sizeof(uint64_t));
  const size_t size = read_process_memory(tid, {registers->stack_pointer / sizeof(uint64_t) * sizeof(uint64_t)},
                                          {reinterpret_cast<uint8_t*>(stack_.data()), kDeepestHandler});
  const ProcessRange all{std::ranges::min(places, {}, &ProcessRange::start).start,
                         std::ranges::max(places, {}, &ProcessRange::end).end};
  const auto is_place = [&](uint64_t word) {
    return all.contains({word}) &&
           std::ranges::any_of(places, [&](ProcessRange place) { return place.contains({word}); });
  };
  return is_place(registers->program_counter) ||
         std::ranges::any_of(std::span(stack_).first(size / sizeof(uint64_t)), is_place);
}

bool StoppedProcess::clear(const std::vector<ProcessRange>& places) {
  for (std::vector<int32_t> doubtful = places.empty() ? std::vector<int32_t>{} : threads();;) {
    std::erase_if(doubtful, [&](int32_t tid) { return !threads_.contains(tid) || !is_at(tid, places); });
    if (doubtful.empty()) return true;
    if (now() > deadline_) return false;
    const std::vector<int32_t> before = threads();
    for (const int32_t tid : doubtful) resume(tid, PTRACE_CONT);
    usleep(2 * kInstant);
    for (const int32_t tid : doubtful) threads_.at(tid).note = note_call(tid);
    if (!stop_all()) return false;
    std::ranges::set_difference(threads(), before, std::back_inserter(doubtful));
  }
}

// Some kernels let only the tracer of that very thread write to code.
bool StoppedProcess::write(ProcessAddress address, Bytes bytes) {
  if (!memory_)
    memory_ = Descriptor(open(fmt::format("/proc/{}/mem", threads_.begin()->first).c_str(), O_WRONLY | O_CLOEXEC));
  return memory_ && std::cmp_equal(pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address.value)),
                                   bytes.size());
}

// The first attempts give up soon, so that one slow thread does not keep all the others waiting.
bool StoppedProcess::hold(int32_t pid, Work work) {
  constexpr int kAttempts = 24;
  int refusal = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (has_exited(pid)) return false;
    StoppedProcess process(pid);
    bool is_done = false;
    process.run(
        [&] {
          process.patience_ = 8 * kMillisecond << std::max(attempt / 4 - 1, 0);
          is_done = process.stop_all() && work(process);
        },
        [] {});
    if (is_done) return true;
    refusal = process.refusal_;
    usleep(static_cast<useconds_t>(2000 * (attempt + 1)));
  }
  if (has_exited(pid)) return false;
  if (refusal != 0) throw explain_ptrace_refusal(refusal, pid);
  throw Error(fmt::format("the threads of process {} were never all at a safe place at once", pid),
              "try again; `prof dump` shows one that is stuck on a disk or in a signal's handler");
}

bool StoppedProcess::hold_after_exec(int32_t pid, absl::FunctionRef<void()> start, Work work) {
  StoppedProcess process(pid);
  std::promise<void> seized;
  bool is_done = false;
  process.run(
      [&] {
        process.refusal_ = process.seize(pid, PTRACE_O_TRACEEXEC) ? 0 : errno;
        seized.set_value();
        if (process.refusal_ != 0) throw explain_ptrace_refusal(process.refusal_, pid);
        while (process.look_at(pid) == Stop::kNone) usleep(5 * kInstant);
        while (process.look_at(pid) != Stop::kExec && process.look_at(pid) != Stop::kGone)
          process.step(pid, PTRACE_CONT);
        // That stop is still within the call, whose result would land in whatever registers it then had.
        ptrace(PTRACE_INTERRUPT, pid, nullptr, nullptr);
        process.deadline_ = now() + kSecond;
        is_done =
            process.look_at(pid) == Stop::kExec && process.step(pid, PTRACE_CONT) == Stop::kPlain && work(process);
      },
      [&] {
        seized.get_future().wait();
        start();
      });
  return is_done;
}

}  // namespace prof
