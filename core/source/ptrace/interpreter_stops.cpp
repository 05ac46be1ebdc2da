#include "core/source/ptrace/interpreter_stops.h"

#include "core/process/procfs.h"
#include "core/source/ptrace/thread_status.h"

namespace prof {

void InterpreterStops::wait(Nanoseconds timeout) {
  constexpr Nanoseconds kLongestLull = 200 * kMillisecond;
  if (tracer_.is_waiting()) return;  // The waiting is then for that thread, which is not to be left stopped.
  const bool has_ticks = !creditors_.empty() || now() - last_owed_ < kLongestLull;
  source_.wait(has_ticks ? std::clamp<Nanoseconds>(next_tick_ - now(), 0, timeout) : timeout);
}

bool InterpreterStops::withhold(const SampleEvent& sample, Nanoseconds time) {
  if (sample.count == 0 || sample.in_kernel || is_paused_ || recipes_.of(sample.pid) == nullptr) return false;
  const auto [may_stop, is_new] = may_stop_.try_emplace(sample.pid);
  if (is_new) may_stop->second = options_.may_stop(sample.pid);
  if (!may_stop->second) return false;
  Thread& thread = threads_[sample.tid];
  thread.pid = sample.pid;
  if (!thread.has_been_stopped) thread.latest.emplace(sample, time);
  if (creditors_.insert(sample.tid).second) thread.owed_since = time;
  thread.owed += sample.weight;
  last_owed_ = time;
  return true;
}

void InterpreterStops::pay(Thread& thread, Nanoseconds time, bool is_belated) {
  SampleEvent sample = thread.latest->sample();
  sample.count = thread.owed / options_.period;
  sample.weight = sample.count * options_.period;
  sample.is_belated = is_belated;
  thread.owed -= sample.weight;
  paid_ += sample.count;
  if (!thread.has_been_stopped) unstopped_ += sample.count;
  creditors_.erase(sample.tid);
  if (sample.count > 0) sink_->take({time, sample});
}

void InterpreterStops::place_stops(Nanoseconds until) {
  std::erase_if(stops_, [&](HeldSample& stop) {
    if (stop.time() > until) return false;
    const auto found = threads_.find(stop.sample().tid);
    if (found == threads_.end()) return true;
    Thread& thread = found->second;
    thread.has_been_stopped = true;
    thread.latest = std::move(stop);
    pay(thread, thread.latest->time(), false);
    return true;
  });
}

void InterpreterStops::end_threads(int32_t pid, int32_t tid, Nanoseconds time) {
  const auto end = tid == ExitEvent::kAllThreads ? threads_.end() : threads_.upper_bound(tid);
  for (auto next = threads_.lower_bound(tid); next != end;) {
    if (next->second.pid == pid) pay(next->second, time, true);
    next = next->second.pid == pid ? threads_.erase(next) : std::next(next);
  }
  if (tid == pid || tid == ExitEvent::kAllThreads) may_stop_.erase(pid);
}

void InterpreterStops::take(Event&& event) {
  place_stops(event.time);
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (withhold(*sample, event.time)) return;
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    end_threads(exit->pid, exit->tid, event.time);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    end_threads(name->pid, ExitEvent::kAllThreads, event.time);
  }
  sink_->take(std::move(event));
}

void InterpreterStops::read_source(EventSource::Sink& sink, void (EventSource::*read)(EventSource::Sink&)) {
  sink_ = &sink;
  (source_.*read)(*this);
  place_stops(INT64_MAX);
}

// What is owed is time in the thread's own code. One that is found in a call may only have been waiting for a CPU.
void InterpreterStops::collect(int32_t tid, Nanoseconds patience) {
  tracer_.collect(tid, patience, [&](int32_t each) {
    const auto thread = threads_.find(each);
    const Recipe* recipe = thread == threads_.end() ? nullptr : recipes_.of(thread->second.pid);
    const std::optional<uint64_t> stack_pointer = capture_.read_registers(each);
    if (recipe == nullptr || !stack_pointer || capture_.is_in_system_call) return;
    capture_.read_stack(each, *stack_pointer, ThreadCapture::kStackLimit);
    capture_.read_frames(thread->second.pid, each, recipe);
    stops_.emplace_back(capture_.as_sample(thread->second.pid, each), now());
  });
}

void InterpreterStops::try_to_stop(int32_t tid, Thread& thread) {
  constexpr int kRefusalsInARow = 5;
  constexpr Nanoseconds kStopTime = 2 * kMillisecond;
  const std::optional<ThreadStatus> status = thread_status(thread.pid, tid);
  if (!status || status->state != 'R' || tracer_.is_waiting_for(tid) || may_spoil_exec(thread.pid, tid, *status))
    return;
  if (tracer_.request_stop(tid, thread.pid)) {
    if (!has_stopped_.exchange(true)) ask_for_short_slice();
    thread.refusals = 0;
    return collect(tid, kStopTime);
  }
  if (const int error = errno; error != EAGAIN && ++thread.refusals == kRefusalsInARow && !has_ended(tid)) {
    may_stop_[thread.pid] = false;
    warnings_.add(std::string("an interpreter's own frames are left out, since ") +
                  explain_ptrace_refusal(error, tid).what());
  }
}

// They take turns whatever they have just done, or the ends of their bursts of work would be favoured.
void InterpreterStops::tick() {
  constexpr size_t kMostLooks = 32;
  constexpr Nanoseconds kLongestDebt = kSecond;
  next_tick_ = wandering_tick(now(), kSecond / options_.frequency);
  for (size_t looks = std::min(creditors_.size(), kMostLooks); looks > 0; --looks) {
    const auto next = creditors_.upper_bound(last_tried_);
    last_tried_ = next == creditors_.end() ? *creditors_.begin() : *next;
    Thread& thread = threads_.at(last_tried_);
    if (now() - thread.owed_since > kLongestDebt || !may_stop_[thread.pid]) {
      pay(thread, now(), true);
    } else {
      try_to_stop(last_tried_, thread);
    }
  }
}

void InterpreterStops::drain(EventSource::Sink& sink) {
  collect(0, kMillisecond);
  read_source(sink, &EventSource::drain);
  if (now() < next_tick_) return;
  tick();
  if (!stops_.empty()) read_source(sink, &EventSource::drain);
}

void InterpreterStops::flush(EventSource::Sink& sink) {
  sink_ = &sink;
  for (auto& [tid, thread] : threads_) pay(thread, now(), true);
}

void InterpreterStops::finish(EventSource::Sink& sink) {
  collect(0, kSecond);  // Any that are left are let go when this thread ends.
  read_source(sink, &EventSource::finish);
  flush(sink);
}

}  // namespace prof
