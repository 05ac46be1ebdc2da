#include "core/source/waits/wait_source.h"

#include <bit>
#include <cmath>

#include "core/machine/architecture.h"
#include "core/machine/call_registers.h"
#include "core/process/procfs.h"
#include "core/source/ptrace/thread_status.h"

namespace prof {

namespace {

constexpr Nanoseconds kLongestUnreported = 500 * kMillisecond;

constexpr int kKindsPerDoubling = 2;

uint8_t kind_of(Nanoseconds length) {
  const double doublings = std::log2(static_cast<double>(std::max(length, kMicrosecond)));
  return static_cast<uint8_t>(kKindsPerDoubling * doublings);
}

uint64_t object_of(const SampleEvent& sample) {
  constexpr size_t kFirstArgument = 2;
  constexpr uint64_t kLowestAddress = 1 << 16;
  const auto* snapshot = std::get_if<Snapshot>(&sample.user);
  if (snapshot == nullptr || call_registers().size() <= kFirstArgument) return 0;
  const uint64_t mask =
      snapshot->register_mask != 0 ? snapshot->register_mask : host_architecture().sampled_register_mask;
  const uint64_t own = uint64_t{1} << call_registers()[kFirstArgument];
  const auto place = static_cast<size_t>(std::popcount(mask & (own - 1)));
  const uint64_t word = (mask & own) == 0 ? 0 : ByteReader(snapshot->registers, place * sizeof own).u64();
  return word < kLowestAddress ? 0 : word;
}

/// The kind of the part so far of a wait whose length is not known yet.
constexpr uint8_t kUnfinished = WaitEvent::kPreempted + 1;

}  // namespace

WaitSource::WaitSource(EventSource& source, Nanoseconds tick, std::span<const int32_t> running, const Scope* scope,
                       Recipes* recipes, bool sees_wakes)
    : source_(source), tick_(tick), scope_(scope), recipes_(recipes), sees_wakes_(sees_wakes) {
  for (const int32_t pid : running) assume_waiting(pid, next_look_);
}

void WaitSource::assume_waiting(int32_t pid, Nanoseconds time) {
  for (const int32_t tid : list_threads(pid)) {
    if (Thread* thread = find_or_add(pid, tid, time)) thread->wait = Wait{.began = time, .is_assumed = true};
  }
}

void WaitSource::wait(Nanoseconds timeout) { source_.wait(std::clamp<Nanoseconds>(next_look_ - now(), 0, timeout)); }

WaitSource::Thread* WaitSource::find_or_add(int32_t pid, int32_t tid, Nanoseconds time) {
  if (tid <= 0 || exited_.contains(tid)) return nullptr;
  const auto [entry, is_new] = threads_.try_emplace(tid);
  if (is_new)
    entry->second = {.pid = pid,
                     .tid = tid,
                     .stretch = {time, cpu_of_thread(pid, tid)},
                     .delay = RunDelay(delay_of_thread(pid, tid).value_or(0))};
  return &entry->second;
}

void WaitSource::charge(Thread& thread, Nanoseconds time, WaitEvent wait) {
  thread.unshared += wait.weight;
  wait.pid = thread.pid;
  wait.tid = thread.tid;
  wait.count = thread.unshared / tick_;
  thread.unshared %= tick_;
  sink_->take({time, wait});
}

// A sleep is followed by its wait for a CPU.
void WaitSource::charge_pool(Thread& thread, Nanoseconds time, Pool& pool, WaitEvent wait) {
  const Nanoseconds runnable = std::exchange(pool.runnable, 0);
  wait.weight = std::exchange(pool.unreported, 0) - runnable;
  if (wait.weight > 0 || runnable == 0) charge(thread, time - runnable, wait);
  wait.weight = runnable;
  wait.is_runnable = true;
  if (runnable > 0) charge(thread, time, wait);
}

void WaitSource::count_wait(Thread& thread, Nanoseconds time, bool goes_on) {
  constexpr Nanoseconds kWorthAsking = 200 * kMicrosecond;
  if (std::optional<Wait>& wait = thread.wait; wait && !wait->is_assumed) {
    const Nanoseconds length = std::max<Nanoseconds>(time - wait->counted_until, 0);
    const uint8_t kind = goes_on && thread.has_stack ? kUnfinished : wait->kind.value_or(kind_of(time - wait->began));
    const bool is_preempted = wait->kind == WaitEvent::kPreempted;
    const Nanoseconds runnable =
        is_preempted ? length : std::clamp<Nanoseconds>(time - wait->woken.value_or(time), 0, length);
    const bool is_wake_unseen = !is_preempted && !wait->woken;
    is_wake_unseen && !goes_on ? thread.delay.note_sleep(length) : thread.delay.note_runnable(runnable);
    wait->counted_until += length;
    thread.stretch.waited += length;
    Pool& pool = thread.pools[kind];
    pool.unreported += length;
    pool.runnable += runnable;
    if (thread.has_stack) {
      if (const Nanoseconds slept = pool.unreported - pool.runnable;
          is_wake_unseen && !goes_on && slept >= kWorthAsking) {
        if (const std::optional<Nanoseconds> total = delay_of_thread(thread.pid, thread.tid))
          pool.runnable += thread.delay.part_of(slept, *total);
      }
      const bool is_open = goes_on && is_wake_unseen && sees_wakes_;
      charge_pool(thread, time, pool,
                  {.has_stack = true, .kind = kind, .ending = is_open ? WaitEvent::Ending::kNotYet : wait->ending});
      pool.has_stack = true;
      if (kind > kUnfinished) thread.last_kind = kind;
    }
  }
  if (goes_on) return;
  thread.wait.reset();
  thread.has_stack = false;
}

// Those that no later wait has stood for go to an earlier one that was within a factor of two.
void WaitSource::report_pools(Thread& thread, Nanoseconds time, bool is_last) {
  for (auto& [kind, pool] : thread.pools) {
    if (pool.unreported == 0) continue;
    std::optional<uint8_t> nearest;
    for (const auto& [other, its] : thread.pools) {
      const int distance = std::abs(other - kind);
      if (its.has_stack && distance <= (nearest ? std::abs(*nearest - kind) : kKindsPerDoubling) &&
          other != kUnfinished)
        nearest = other;
    }
    if (nearest || is_last) charge_pool(thread, time, pool, {.kind = nearest.value_or(kind)});
  }
}

// Whatever part of that time the thread did not run, it waited.
void WaitSource::count_blind_spell(Thread& thread, Nanoseconds end) {
  const std::optional<Nanoseconds> cpu = cpu_of_thread(thread.pid, thread.tid);
  Nanoseconds ran = std::exchange(thread.blind_cpu, 0);
  if (thread.wait && thread.wait->cpu && thread.wait->cpu == cpu) return;  // It has slept through it.
  Nanoseconds start = std::max(*blind_since_, thread.wait ? thread.wait->counted_until : thread.stretch.start);
  if (thread.wait && thread.wait->is_assumed) start = thread.wait->began;  // Nothing has been seen of it since.
  count_wait(thread, start, false);
  // An ordinary user's samples leave out the kernel.
  if (const Stretch& before = thread.stretch; cpu && before.cpu)
    ran = std::max(ran, *cpu - *before.cpu - (start - before.start - before.waited));
  if (end - start > ran) charge(thread, end, {.weight = end - start - ran, .is_lost = true});
  thread.stretch = {end, cpu};
  thread.wait = Wait{.began = end, .is_assumed = true};
}

// A thread's exit may be among the lost records. It has not waited through spells that began after it was seen to be
// gone.
void WaitSource::end_blind_spell() {
  for (auto next = threads_.begin(); next != threads_.end();) {
    Thread& thread = next->second;
    if (thread.gone_by && *thread.gone_by < *blind_since_) {
      report_pools(thread, blind_until_, true);
      next = threads_.erase(next);
      continue;
    }
    if (!thread.is_absent) count_blind_spell(thread, blind_until_);
    if (!thread.gone_by && !thread.stretch.cpu && thread_name(thread.pid, thread.tid).empty()) thread.gone_by = now();
    ++next;
  }
  blind_since_.reset();
}

void WaitSource::take(const SwitchEvent& change, Nanoseconds time) {
  Thread* const thread = find_or_add(change.pid, change.tid, time);
  if (thread == nullptr || time <= blind_until_) return;
  std::optional<Wait>& wait = thread->wait;
  if (!change.is_out) {
    // A thread may be woken while it is still on its way to sleep.
    const bool was_woken = wait && (wait->woken || time - thread->early_wake < kMillisecond);
    if (wait) wait->is_assumed = false;
    if (wait && sees_wakes_ && wait->kind != WaitEvent::kPreempted && !was_woken)
      wait->ending = WaitEvent::Ending::kOutside;
    return count_wait(*thread, time, false);
  }
  if (wait && !wait->is_assumed) return;  // It has been seen asleep already.
  wait = Wait{.began = time};
  if (change.is_preempted) wait->kind = WaitEvent::kPreempted;
}

void WaitSource::take(const SampleEvent& sample, Nanoseconds time) {
  Thread* const thread = find_or_add(sample.pid, sample.tid, time);
  if (thread == nullptr) return;
  if (time <= blind_until_) {
    if (blind_since_) thread->blind_cpu += sample.weight;
    return;
  }
  if (sample.is_belated) return;
  thread->last_sample = time;
  count_wait(*thread, time, false);
  thread->has_stack = sample.count == 0;
  if (thread->has_stack) thread->object = object_of(sample);
  // A thread that is preempted waits wherever it was working.
  if (sample.count > 0) thread->pools[WaitEvent::kPreempted].has_stack = true;
}

// One wake-up may be told of several times, and only once with a stack.
void WaitSource::take(WakeEvent wake, Nanoseconds time) {
  const auto found = threads_.find(wake.woken);
  if (found == threads_.end() || time <= blind_until_) return;
  Thread& thread = found->second;
  if (!thread.wait || thread.wait->kind == WaitEvent::kPreempted) {
    thread.early_wake = time;
    return;
  }
  Wait& wait = *thread.wait;
  const bool is_first = !wait.woken;
  wait.woken = wait.woken.value_or(time);
  const auto waker = threads_.find(wake.waker.tid);
  const bool is_recorded = waker != threads_.end() && wake.context != WakeEvent::Context::kInterrupt;
  if (is_first) wait.ending = is_recorded ? WaitEvent::Ending::kWake : WaitEvent::Ending::kOutside;
  if (!is_recorded || !thread.has_stack || (!is_first && wake.waker.kernel_frames.empty())) return;
  wake.was_sampled_meanwhile = waker->second.last_sample > wait.began && wake.context == WakeEvent::Context::kThread;
  wake.began = wait.began;
  wake.object = thread.object;
  sink_->take({time, wake});
}

void WaitSource::take(const LossEvent& loss, Nanoseconds time) {
  if (loss.until > blind_until_ && !blind_since_) blind_since_ = std::max(time, blind_until_);
  blind_until_ = std::max(blind_until_, loss.until);
  if (Thread* const thread = blind_since_ ? find_or_add(loss.pid, loss.tid, time) : nullptr)
    thread->blind_cpu += loss.weight;
}

// Ends one thread, or with ExitEvent::kAllThreads all but `spared`.
void WaitSource::end_threads(int32_t pid, int32_t tid, int32_t spared, Nanoseconds time) {
  const bool is_all = tid == ExitEvent::kAllThreads;
  const auto end = is_all ? threads_.end() : threads_.upper_bound(tid);
  for (auto next = threads_.lower_bound(tid); next != end;) {
    Thread& thread = next->second;
    if (thread.pid == pid) {
      if (blind_since_ && thread.tid != spared) count_blind_spell(thread, time);
      if (thread.tid != spared) count_wait(thread, time, false);
      report_pools(thread, time, true);
      thread.pools.clear();
    }
    next = thread.pid == pid && thread.tid != spared ? threads_.erase(next) : std::next(next);
  }
}

void WaitSource::take(Event&& event) {
  const Nanoseconds time = event.time;
  if (captured_ != 0 && time > capture_.time) place_capture();
  if (blind_since_ && time > blind_until_) end_blind_spell();
  if (const auto* change = std::get_if<SwitchEvent>(&event.what)) return take(*change, time);
  if (const auto* wake = std::get_if<WakeEvent>(&event.what)) return take(*wake, time);
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    take(*sample, time);
  } else if (const auto* loss = std::get_if<LossEvent>(&event.what)) {
    take(*loss, time);
  } else if (const auto* birth = std::get_if<ForkEvent>(&event.what)) {
    exited_.erase(birth->tid);
    threads_.try_emplace(birth->tid, Thread{birth->pid, birth->tid, {time, 0}});
  } else if (const auto* arrival = std::get_if<ArrivalEvent>(&event.what)) {
    assume_waiting(arrival->pid, time);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    // A thread that execs takes over the id of the first, and no exit is reported under its own.
    exited_.erase(name->tid);
    end_threads(name->pid, ExitEvent::kAllThreads, name->tid, time);
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    if (scope_ != nullptr) exited_[exit->tid] = time;
    end_threads(exit->pid, exit->tid, 0, time);
  }
  sink_->take(std::move(event));
}

// Nothing is reported when a process leaves a cgroup. One that has exited has until the next call for that to arrive.
void WaitSource::call_roll(Nanoseconds time) {
  constexpr Nanoseconds kLongestExit = 30 * kSecond;
  const std::vector<int32_t> members = scope_->processes();
  for (auto next = threads_.begin(); next != threads_.end();) {
    Thread& thread = next->second;
    const bool was_absent = std::exchange(thread.is_absent, !std::ranges::binary_search(members, thread.pid));
    next = was_absent && thread.is_absent ? threads_.erase(next) : std::next(next);
  }
  std::erase_if(exited_, [&](const auto& exit) { return time - exit.second > kLongestExit; });
}

// The thread may have run since it was chosen, so only now is it known which wait the stack belongs to.
void WaitSource::place_capture() {
  const auto found = threads_.find(std::exchange(captured_, 0));
  if (found == threads_.end() || capture_.time <= blind_until_) return;
  Thread& thread = found->second;
  if (!thread.wait || thread.has_stack || thread.wait->woken) return;
  SampleEvent position = capture_.as_sample(thread.pid, thread.tid);
  position.count = 0;
  sink_->take({capture_.time, position});
  thread.has_stack = true;
  thread.object = object_of(position);
  thread.wait->is_assumed = false;
  thread.wait->kind.reset();
  thread.wait->cpu = capture_.cpu;
}

void WaitSource::read_source(void (EventSource::*read)(EventSource::Sink&)) {
  (source_.*read)(*this);
  if (captured_ != 0) place_capture();
  if (blind_since_) end_blind_spell();
}

void WaitSource::look_at(Thread& thread) {
  constexpr Nanoseconds kLongWait = 10 * kMillisecond;
  const Nanoseconds time = now();
  if (!thread.wait || thread.is_absent || time < thread.wait->next_look) return;
  Wait& wait = *thread.wait;
  const Nanoseconds age = time - wait.began;
  if (thread.has_stack) {
    if (!wait.cpu && age > kLongWait) wait.cpu = cpu_of_thread(thread.pid, thread.tid);
    return;
  }
  if (wait.kind == WaitEvent::kPreempted && age < kLongestUnreported) return;
  const Recipe* recipe = recipes_ == nullptr ? nullptr : recipes_->of(thread.pid);
  if (capture_blocked(thread.pid, thread.tid, ThreadCapture::kStackLimit, capture_, recipe)) {
    captured_ = thread.tid;
    return;
  }
  wait.next_look = time + std::min(age, kLongestUnreported);
  // It has been woken. However long it now waits for a CPU, it is like the sleeps that are no longer than this.
  if (!wait.kind && thread.last_kind > kUnfinished && thread.last_kind <= kind_of(age)) wait.kind = thread.last_kind;
}

// A thread whose wake-up was not seen may be starving. It gets one more report's time to end its wait, which tells
// exactly.
void WaitSource::count_part_of_wait(Thread& thread, Nanoseconds time, bool is_last) {
  constexpr Nanoseconds kSurelyIdle = 4 * kSecond;
  if (std::optional<Wait>& wait = thread.wait; wait && !wait->woken && time - wait->began < kSurelyIdle) {
    const bool is_ready = thread_status(thread.pid, thread.tid).value_or(ThreadStatus{}).state == 'R';
    if (std::exchange(wait->was_ready, is_ready) && is_ready) wait->woken = wait->counted_until;
    if (is_ready && !wait->woken && !is_last) return;
  }
  count_wait(thread, time, true);
}

void WaitSource::look(bool is_last) {
  for (auto next = threads_.begin(); next != threads_.end();) {
    const int32_t tid = next->first;
    look_at(next++->second);
    if (captured_ == 0) continue;
    read_source(&EventSource::drain);
    next = threads_.upper_bound(tid);
  }
  const Nanoseconds time = now();
  next_look_ = wandering_tick(time, tick_);
  if (!is_last && time - last_report_ < kLongestUnreported) return;
  read_source(&EventSource::drain);  // A wait that is under way after this has lasted until `time`.
  last_report_ = time;
  if (scope_ != nullptr) call_roll(time);
  for (auto& [tid, thread] : threads_) {
    if (thread.is_absent) continue;
    if (is_last || (thread.wait && time - thread.wait->began > kLongestUnreported))
      count_part_of_wait(thread, time, is_last);
    report_pools(thread, time, is_last);
  }
}

void WaitSource::drain(EventSource::Sink& sink) {
  sink_ = &sink;
  read_source(&EventSource::drain);
  if (now() >= next_look_) look(false);
}

void WaitSource::flush(EventSource::Sink& sink) {
  sink_ = &sink;
  source_.flush(*this);
  look(true);
}

void WaitSource::finish(EventSource::Sink& sink) {
  flush(sink);
  read_source(&EventSource::finish);
}

}  // namespace prof
