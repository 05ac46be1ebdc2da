#include "core/source/ptrace/ptrace_source.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/process/procfs.h"

namespace prof {
namespace {

/// Reading another process's memory takes the same rights as tracing it, and disturbs nothing.
bool can_trace(int32_t pid) {
  // It may be in the midst of an exec, or another profiler may hold it for a moment.
  for (int tries = 200; tries > 0 && !has_exited(pid); --tries, usleep(1000)) {
    const std::vector<MappedFile> mappings = executable_mappings(pid);
    std::array<uint8_t, 1> byte{};
    if (!mappings.empty() && read_process_memory(mappings.front().pid, mappings.front().range.start, byte) == 1 &&
        status_field(pid, "TracerPid") == "0")
      return true;
  }
  return false;
}

/// Of all its threads, past and present.
Nanoseconds cpu_of_process(int32_t pid) {
  clockid_t clock = 0;
  return clock_getcpuclockid(pid, &clock) == 0 ? now(clock) : 0;
}

}  // namespace

PtraceSource::PtraceSource(Options options, ModuleTable& modules, Warnings& warnings)
    : options_(std::move(options)), warnings_(warnings), polled_(modules) {
  constexpr int64_t kFastest = 10'000;
  if (options_.frequency > kFastest)
    warnings.add(fmt::format("{} Hz is more than ptrace can do; sampling at {} Hz",
                             std::exchange(options_.frequency, kFastest), kFastest));
  if (options_.uses_libunwind) libunwind_.emplace();
}

void PtraceSource::follow_from_exec(int32_t pid) {
  if (!can_trace(pid)) throw explain_ptrace_refusal(EPERM, pid);
  processes_[pid] = {.root = pid, .layout = thread_status(pid, pid).value_or(ThreadStatus{}).layout, .is_held = true};
  totals_[pid] = 0;
}

void PtraceSource::attach(std::span<const int32_t> pids, bool needs_all) {
  for (const int32_t pid : pids) {
    if (!can_trace(pid) && (needs_all || !has_exited(pid))) throw explain_ptrace_refusal(EPERM, pid);
    processes_[pid] = {.root = pid,
                       .reaped_cpu = thread_status(pid, pid).value_or(ThreadStatus{}).reaped_cpu,
                       .earlier_cpu = cpu_of_process(pid)};
    totals_[pid] = 0;
    for (const int32_t tid : list_threads(pid)) {
      threads_[tid] = {pid, thread_times(pid, tid, thread_status(pid, tid).value_or(ThreadStatus{}))};
      for (const int32_t child : children_of(pid, tid)) older_.insert(child);
    }
  }
}

void PtraceSource::watch(const Scope& scope) {
  throw Error("ptrace cannot follow " + scope.description(),
              geteuid() == 0 ? "use the perf sampler" : "use the perf sampler, as root");
}

void PtraceSource::wait(Nanoseconds timeout) {
  if (next_tick_ == 0) ask_for_short_slice();
  if (tracer_.is_waiting()) return;  // The waiting is then for that thread, which is not to be left stopped.
  std::unique_lock lock(mutex_);
  woken_.wait_for(lock, std::chrono::nanoseconds(std::min(timeout, next_tick_ - now())),
                  [&] { return std::exchange(is_woken_, false); });
}

void PtraceSource::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

// That is all that can be known of a process that lives between two ticks.
void PtraceSource::note_reaped_children() {
  std::map<int32_t, Nanoseconds> growth;
  for (auto& [pid, process] : processes_) {
    const Nanoseconds reaped =
        std::max(thread_status(pid, pid).value_or(ThreadStatus{}).reaped_cpu, process.reaped_cpu);
    growth[process.root] += reaped - std::exchange(process.reaped_cpu, reaped);
  }
  if (std::erase_if(older_, [](int32_t child) { return !thread_status(child, child); }) > 0) return;  // Not ours.
  for (const auto& [root, cpu] : growth) unseen_[root] += cpu;
}

void PtraceSource::discover(Sink& sink) {
  const Nanoseconds start = now();
  note_reaped_children();  // First, so that each child that it counts is then found to have ended.
  for (auto process = processes_.begin(); process != processes_.end();) {
    const int32_t pid = process->first;
    const std::vector<int32_t> tids = list_threads(pid);
    if (tids.size() <= 1 && has_ended(pid)) {
      sink.take({start, ExitEvent{pid, ExitEvent::kAllThreads}});
      polled_.forget(pid);
      unseen_[process->second.root] -= process->second.own_cpu + process->second.reaped_cpu;
      std::erase_if(threads_, [&](const auto& thread) { return thread.second.pid == pid; });
      process = processes_.erase(process);
      continue;
    }
    for (const int32_t tid : tids) {
      threads_.try_emplace(tid, Thread{pid});
      for (const int32_t child : children_of(pid, tid)) {
        if (older_.contains(child) || has_ended(child) ||
            !processes_.try_emplace(child, Followed{process->second.root}).second)
          continue;
        sink.take({start, ForkEvent{child, child, pid, tid}});
      }
    }
    ++process;
  }
  for (auto& [root, cpu] : unseen_) totals_.at(root) += cpu > 0 ? std::exchange(cpu, 0) : 0;
  all_exited_ = processes_.empty();
  next_discovery_ = start + 20 * (now() - start);
}

void PtraceSource::note_cpu(int32_t tid, Thread& thread, const ThreadStatus& status) {
  const ThreadTimes times = thread_times(thread.pid, tid, status);
  Followed& process = processes_[thread.pid];
  // A thread that execs takes over the id of the first, and brings its own times, which have been counted already.
  if (tid == thread.pid && std::exchange(thread.layout, status.layout) != status.layout) {
    const Nanoseconds uncounted = std::max<Nanoseconds>(cpu_of_process(tid) - process.earlier_cpu - process.own_cpu, 0);
    if (times.cpu < thread.times.cpu || times.cpu - thread.times.cpu > uncounted)
      thread.times = {std::max<Nanoseconds>(times.cpu - uncounted, 0), times.queued};
  }
  if (times.cpu < thread.times.cpu) return;
  const ThreadTimes before = std::exchange(thread.times, times);
  const Nanoseconds used = times.cpu - before.cpu;
  thread.unshared += used;
  process.own_cpu += used;
  totals_.at(process.root) += used;
  if (options_.reports_switches && !thread.is_out)
    thread.unreported_wait += std::max<Nanoseconds>(times.queued - before.queued, 0);
}

// A change in the size of the address space is the only sign of a new mapping, so they are also read now and then.
void PtraceSource::keep_up_with(int32_t pid, const ThreadStatus& status, Sink& sink) {
  constexpr Nanoseconds kLongestTrust = 100 * kMillisecond;
  Followed& process = processes_[pid];
  const bool has_execed = process.layout && process.layout != status.layout;
  const Nanoseconds start = now();
  const Nanoseconds age = start - process.mappings_read;
  if (!has_execed &&
      (age < 20 * process.mappings_cost || (status.mapped_bytes == process.mapped_bytes && age < kLongestTrust)))
    return;
  polled_.look_at(pid, start, has_execed, sink);
  process.layout = status.layout;
  process.is_held = false;
  if (has_execed) process.may_stop.reset();
  process.mapped_bytes = status.mapped_bytes;
  process.mappings_read = start;
  process.mappings_cost = has_execed ? 0 : std::min(now() - start, kLongestTrust);
}

void PtraceSource::collect(int32_t tid, Nanoseconds patience, Sink& sink) {
  std::vector<int32_t> captured;
  const auto deliver = [&] {
    for (const int32_t each : std::exchange(captured, {})) {
      const auto thread = threads_.find(each);
      const auto status = thread == threads_.end() ? std::nullopt : thread_status(thread->second.pid, each);
      // After an exec, the registers may be of either program.
      if (!status || processes_[thread->second.pid].layout != status->layout) continue;
      note_cpu(each, thread->second, *status);
      SampleEvent sample = capture_.as_sample(thread->second.pid, each);
      sample.count = thread->second.unshared / period();
      sample.weight = sample.count * period();
      thread->second.unshared -= sample.weight;
      if (sample.count == 0) continue;
      sink.take({now(), sample});
      const int64_t waits = thread->second.unreported_wait / period();
      thread->second.unreported_wait %= period();
      if (waits > 0)
        sink.take(
            {now(), WaitEvent{sample.pid, each, waits, waits * period(), true, WaitEvent::kPreempted, false, true}});
    }
  };
  tracer_.collect(tid, patience, [&](int32_t stopped) {
    deliver();
    const std::optional<uint64_t> stack_pointer = capture_.read_registers(stopped);
    if (!stack_pointer) return;
    libunwind_ ? libunwind_->walk(stopped, capture_)
               : capture_.read_stack(stopped, *stack_pointer, options_.stack_size);
    if (const auto thread = threads_.find(stopped); thread != threads_.end() && options_.recipes != nullptr)
      capture_.read_frames(thread->second.pid, stopped, options_.recipes->of(thread->second.pid));
    captured.push_back(stopped);
  });
  deliver();
}

bool PtraceSource::may_stop(int32_t tid, const Thread& thread, const ThreadStatus& status) {
  if (may_spoil_exec(thread.pid, tid, status)) return false;
  std::optional<bool>& answer = processes_[thread.pid].may_stop;
  if (!answer) answer = !options_.may_stop || options_.may_stop(thread.pid);
  // That may have taken long, and a thread that has fallen asleep is best left so.
  return *answer && thread_status(thread.pid, tid).value_or(ThreadStatus{}).state == 'R';
}

void PtraceSource::visit(int32_t tid, Thread& thread, Sink& sink) {
  constexpr int kLastingRefusal = 20;
  constexpr Nanoseconds kUsualStop = 2 * kMillisecond;
  const std::optional<ThreadStatus> status = thread_status(thread.pid, tid);
  if (!status) {
    if (tid != thread.pid) sink.take({now(), ExitEvent{thread.pid, tid}});
    thread.pid = 0;
    return;
  }
  const Followed& process = processes_[thread.pid];
  // In the midst of an exec or an exit, some of the layout is 0.
  if (std::ranges::count(status->layout, 0) > 0 || (process.is_held && process.layout == status->layout)) return;
  const bool is_running = status->state == 'R';
  if (is_running || options_.reports_switches) keep_up_with(thread.pid, *status, sink);
  if (options_.reports_switches) {
    const Nanoseconds before = thread.times.cpu;
    note_cpu(tid, thread, *status);
    if (thread.is_out && (is_running || thread.times.cpu != before))
      sink.take({now(), SwitchEvent{thread.pid, tid, thread.is_out = false}});
    if (!thread.is_out && !is_running) sink.take({now(), SwitchEvent{thread.pid, tid, thread.is_out = true}});
  }
  if (is_paused_) {
    note_cpu(tid, thread, *status);
    thread.unshared = thread.unreported_wait = 0;
    return;
  }
  if (!is_running || tracer_.is_waiting_for(tid) || !may_stop(tid, thread, *status)) return;
  if (tracer_.request_stop(tid, thread.pid)) {
    thread.refusals = 0;
    return collect(tid, kUsualStop, sink);
  }
  if (const int error = errno; error != EAGAIN && ++thread.refusals == kLastingRefusal && !has_ended(tid))
    warnings_.add(explain_ptrace_refusal(error, tid).what());
}

void PtraceSource::drain(Sink& sink) {
  collect(0, std::min(next_tick_ - now(), kMillisecond), sink);
  if (now() < next_tick_) return;
  next_tick_ = wandering_tick(now(), period());
  if (now() >= next_discovery_) discover(sink);
  for (auto& [tid, thread] : threads_) visit(tid, thread, sink);
  std::erase_if(threads_, [](const auto& thread) { return thread.second.pid == 0; });
  collect(0, 20 * kMicrosecond, sink);
}

void PtraceSource::finish(Sink& sink) {
  collect(0, kSecond, sink);  // Any that are left are let go when this thread ends.
  discover(sink);
  for (auto& [tid, thread] : threads_) {
    if (const std::optional<ThreadStatus> status = thread_status(thread.pid, tid)) note_cpu(tid, thread, *status);
  }
}

}  // namespace prof
