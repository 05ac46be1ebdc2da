#include "core/ptrace/ptrace_source.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/process/procfs.h"
#include "core/ptrace/stopped_registers.h"

namespace prof {
namespace {

/// Reading another process's memory takes the same rights as tracing it, and disturbs nothing.
void check_rights(int32_t pid) {
  const std::vector<MappedFile> mappings = executable_mappings(pid);
  std::array<uint8_t, 1> byte{};
  const bool is_readable =
      !mappings.empty() && read_process_memory(mappings.front().pid, mappings.front().range.start, byte) == 1;
  if (!is_readable || status_field(pid, "TracerPid") != "0") throw explain_ptrace_refusal(EPERM, pid);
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
  check_rights(pid);
  processes_[pid] = {.root = pid, .layout = thread_status(pid, pid).value_or(ThreadStatus{}).layout, .is_held = true};
  totals_[pid] = 0;
}

void PtraceSource::attach(std::span<const int32_t> pids) {
  for (const int32_t pid : pids) {
    check_rights(pid);
    processes_[pid] = {.root = pid};
    totals_[pid] = 0;
    for (const int32_t tid : list_threads(pid)) {
      threads_[tid] = {pid, thread_cpu_time(pid, tid, thread_status(pid, tid).value_or(ThreadStatus{}))};
      for (const int32_t child : children_of(pid, tid)) older_.insert(child);
    }
  }
}

void PtraceSource::watch(const Scope& scope) {
  throw Error("ptrace cannot follow " + scope.description(), "use the perf sampler, as root");
}

std::map<int32_t, int64_t> PtraceSource::totals() const { return {totals_.begin(), totals_.end()}; }

void PtraceSource::wait(Nanoseconds timeout) {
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

void PtraceSource::discover(Sink& sink) {
  const Nanoseconds start = now();
  for (auto process = processes_.begin(); process != processes_.end();) {
    const int32_t pid = process->first;
    const std::vector<int32_t> tids = list_threads(pid);
    if (tids.size() <= 1 && has_ended(pid)) {
      sink.take({start, ExitEvent{pid, ExitEvent::kAllThreads}});
      polled_.forget(pid);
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
  all_exited_ = processes_.empty();
  next_discovery_ = start + 20 * (now() - start);
}

void PtraceSource::note_cpu(int32_t tid, Thread& thread, const ThreadStatus& status) {
  const Nanoseconds cpu = std::max(thread_cpu_time(thread.pid, tid, status), thread.cpu);
  thread.unshared += cpu - thread.cpu;
  totals_.at(processes_[thread.pid].root) += cpu - std::exchange(thread.cpu, cpu);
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
  process = {process.root,
             status.layout,
             false,
             has_execed ? std::nullopt : process.may_stop,
             status.mapped_bytes,
             start,
             has_execed ? 0 : std::min(now() - start, kLongestTrust)};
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
      if (sample.count > 0) sink.take({now(), sample});
    }
  };
  tracer_.collect(tid, patience, [&](int32_t stopped) {
    deliver();
    const std::optional<uint64_t> stack_pointer = read_stopped_registers(stopped, capture_);
    if (!stack_pointer) return;
    libunwind_ ? libunwind_->walk(stopped, capture_)
               : capture_.read_stack(stopped, *stack_pointer, options_.stack_size);
    captured.push_back(stopped);
  });
  deliver();
}

void PtraceSource::visit(int32_t tid, Thread& thread, Sink& sink) {
  constexpr Nanoseconds kUsualStop = 2 * kMillisecond;
  const std::optional<ThreadStatus> status = thread_status(thread.pid, tid);
  if (!status) {
    if (tid != thread.pid) sink.take({now(), ExitEvent{thread.pid, tid}});
    thread.pid = 0;
    return;
  }
  Followed& process = processes_[thread.pid];
  // In the midst of an exec or an exit, some of the layout is 0.
  if (std::ranges::count(status->layout, 0) > 0 || (process.is_held && process.layout == status->layout)) return;
  const bool is_running = status->state == 'R';
  if (is_running || options_.reports_switches) keep_up_with(thread.pid, *status, sink);
  if (options_.reports_switches) {
    const Nanoseconds before = thread.cpu;
    note_cpu(tid, thread, *status);
    if (thread.is_out && (is_running || thread.cpu != before))
      sink.take({now(), SwitchEvent{thread.pid, tid, thread.is_out = false}});
    if (!thread.is_out && !is_running) sink.take({now(), SwitchEvent{thread.pid, tid, thread.is_out = true}});
  }
  if (is_paused_) {
    note_cpu(tid, thread, *status);
    thread.unshared = 0;
    return;
  }
  if (!is_running || tracer_.is_waiting_for(tid)) return;
  if (!process.may_stop) process.may_stop = !options_.may_stop || options_.may_stop(thread.pid);
  // That may have taken long, and a thread that has fallen asleep is best left so.
  if (!*process.may_stop || thread_status(thread.pid, tid).value_or(ThreadStatus{}).state != 'R') return;
  if (tracer_.request_stop(tid)) return collect(tid, kUsualStop, sink);
  if (const int error = errno; !has_ended(tid)) warnings_.add(explain_ptrace_refusal(error, tid).what());
}

void PtraceSource::drain(Sink& sink) {
  collect(0, std::min(next_tick_ - now(), kMillisecond), sink);
  if (now() < next_tick_) return;
  // The ticks wander, so that they do not keep step with a program's own timer.
  next_tick_ = now() + period() * 3 / 4 + now() * 7919 % (period() / 2);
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
