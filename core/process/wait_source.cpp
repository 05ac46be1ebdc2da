#include "core/process/wait_source.h"

#include "core/process/procfs.h"

namespace prof {

WaitSource::WaitSource(EventSource& source, Nanoseconds tick, std::span<const int32_t> running)
    : source_(source), tick_(tick) {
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

void WaitSource::take(const SwitchEvent& change, Nanoseconds time) {
  Thread& thread = threads_.try_emplace(change.tid, Thread{change.pid}).first->second;
  thread.is_assumed = false;
  if (!change.is_out) return end_wait(change.tid, thread, time, false);
  thread.out_since = time;
  // A thread that was preempted is waiting wherever it was working, and its latest sample stands for that.
  thread.has_stack |= change.is_preempted;
}

void WaitSource::take(Event&& event) {
  if (const auto* change = std::get_if<SwitchEvent>(&event.what)) return take(*change, event.time);
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    Thread& thread = threads_.try_emplace(sample->tid, Thread{sample->pid}).first->second;
    end_wait(sample->tid, thread, event.time, false);  // Its switch back in may have been lost.
    thread.has_stack = sample->count == 0;
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    for (auto next = exit->tid == ExitEvent::kAllThreads ? threads_.begin() : threads_.find(exit->tid);
         next != threads_.end();) {
      if (next->second.pid == exit->pid) end_wait(next->first, next->second, event.time, false);
      next = next->second.pid == exit->pid ? threads_.erase(next) : std::next(next);
      if (exit->tid != ExitEvent::kAllThreads) break;
    }
  }
  sink_->take(std::move(event));
}

void WaitSource::look(bool is_last) {
  constexpr Nanoseconds kLongestUnreported = 500 * kMillisecond;
  const Nanoseconds time = now();
  const Nanoseconds elapsed = time - std::exchange(last_look_, time);
  for (auto& [tid, thread] : threads_) {
    if (!thread.out_since) continue;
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
