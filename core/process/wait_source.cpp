#include "core/process/wait_source.h"

#include "core/process/procfs.h"

namespace prof {

namespace {

constexpr Nanoseconds kLongestUnreported = 500 * kMillisecond;

}  // namespace

WaitSource::WaitSource(EventSource& source, Nanoseconds tick, std::span<const int32_t> running, const Scope* scope)
    : source_(source), tick_(tick), scope_(scope) {
  for (const int32_t pid : running) {
    for (const int32_t tid : list_threads(pid))
      threads_[tid] = {.pid = pid, .out_since = last_look_, .is_assumed = true};
  }
}

void WaitSource::wait(Nanoseconds timeout) {
  source_.wait(std::clamp<Nanoseconds>(last_look_ + tick_ - now(), 0, timeout));
}

void WaitSource::charge(int32_t tid, Thread& thread, Nanoseconds time, Nanoseconds length) {
  thread.unshared += length;
  sink_->take({time, WaitEvent{thread.pid, tid, thread.unshared / tick_, length, thread.has_stack}});
  thread.unshared %= tick_;
}

void WaitSource::end_wait(int32_t tid, Thread& thread, Nanoseconds time, bool goes_on) {
  if (thread.out_since && thread.has_stack)
    charge(tid, thread, time, std::max(time - *thread.out_since, std::exchange(thread.least, 0)));
  thread.out_since = goes_on ? std::optional(time) : std::nullopt;
  thread.has_stack &= goes_on;
}

WaitSource::Thread* WaitSource::find_or_add(int32_t pid, int32_t tid) {
  return tid <= 0 || exited_.contains(tid) ? nullptr : &threads_.try_emplace(tid, Thread{pid}).first->second;
}

void WaitSource::take(const SwitchEvent& change, Nanoseconds time) {
  Thread* const found = find_or_add(change.pid, change.tid);
  if (found == nullptr) return;
  Thread& thread = *found;
  thread.is_assumed = false;
  if (!change.is_out) return end_wait(change.tid, thread, time, false);
  thread.out_since = time;
  // A thread that was preempted is waiting wherever it was working, and its latest sample stands for that.
  thread.has_stack |= change.is_preempted;
}

void WaitSource::take(Event&& event) {
  if (const auto* change = std::get_if<SwitchEvent>(&event.what)) return take(*change, event.time);
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (Thread* thread = find_or_add(sample->pid, sample->tid)) {
      end_wait(sample->tid, *thread, event.time, false);  // Its switch back in may have been lost.
      thread->has_stack = sample->count == 0;
    }
  } else if (const auto* birth = std::get_if<ForkEvent>(&event.what)) {
    exited_.erase(birth->tid);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what)) {
    exited_.erase(name->tid);  // A thread that execs takes over the id of the first.
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    if (scope_ != nullptr) exited_[exit->tid] = event.time;
    for (auto next = exit->tid == ExitEvent::kAllThreads ? threads_.begin() : threads_.find(exit->tid);
         next != threads_.end();) {
      if (next->second.pid == exit->pid) end_wait(next->first, next->second, event.time, false);
      next = next->second.pid == exit->pid ? threads_.erase(next) : std::next(next);
      if (exit->tid != ExitEvent::kAllThreads) break;
    }
  }
  sink_->take(std::move(event));
}

// Nothing is reported when a process leaves a cgroup. One that has exited has until the next call for that to arrive.
void WaitSource::call_roll(Nanoseconds time) {
  constexpr Nanoseconds kLongestExit = 30 * kSecond;
  last_roll_call_ = time;
  const std::vector<int32_t> members = scope_->processes();
  for (auto next = threads_.begin(); next != threads_.end();) {
    Thread& thread = next->second;
    const bool was_absent = std::exchange(thread.is_absent, !std::ranges::binary_search(members, thread.pid));
    next = was_absent && thread.is_absent ? threads_.erase(next) : std::next(next);
  }
  std::erase_if(exited_, [&](const auto& exit) { return time - exit.second > kLongestExit; });
}

void WaitSource::look(bool is_last) {
  const Nanoseconds time = now();
  const Nanoseconds elapsed = time - std::exchange(last_look_, time);
  if (scope_ != nullptr && (is_last || time - last_roll_call_ > kLongestUnreported)) call_roll(time);
  for (auto& [tid, thread] : threads_) {
    if (!thread.out_since || thread.is_absent) continue;
    if (!thread.has_stack && capture_blocked(thread.pid, tid, ThreadCapture::kStackLimit, capture_)) {
      SampleEvent position = capture_.as_sample(thread.pid, tid);
      position.count = 0;
      sink_->take({time, position});
      thread.has_stack = true;
      thread.least = std::min(elapsed, 2 * tick_);
    } else if (!thread.has_stack && thread.is_assumed) {
      thread.out_since.reset();
    } else if (!thread.has_stack) {
      charge(tid, thread, time, std::min(elapsed, std::max(time - *thread.out_since, tick_)));
      thread.out_since = time;
    }
    if (thread.has_stack && (is_last || time - *thread.out_since > kLongestUnreported))
      end_wait(tid, thread, time, true);
  }
}

void WaitSource::drain(EventSource::Sink& sink) {
  sink_ = &sink;
  source_.drain(*this);
  if (now() >= last_look_ + tick_) look(false);
}

void WaitSource::flush(EventSource::Sink& sink) {
  sink_ = &sink;
  look(true);
}

void WaitSource::finish(EventSource::Sink& sink) {
  sink_ = &sink;
  source_.finish(*this);
  look(true);
}

}  // namespace prof
