#include "core/record/recorder.h"

#include <pthread.h>

namespace prof {
namespace {

/// The rings wake the reader only as they fill. It also looks this often, so that the files of a short-lived process
/// are opened while they exist.
constexpr Nanoseconds kLongestWait = 20 * kMillisecond;
/// Each look costs, so there are half as many once no process has done anything but run for this long.
constexpr Nanoseconds kQuietSpell = 500 * kMillisecond;

constexpr Nanoseconds kLongestBatch = 250 * kMillisecond;

template <class Work>
std::thread start(const char* name, std::exception_ptr& failure, Work work) {
  return std::thread([name, &failure, work] {
    pthread_setname_np(pthread_self(), name);
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  });
}

}  // namespace

Recorder::Recorder(EventSource& source, Collector& collector, Nanoseconds interval)
    : source_(source), collector_(collector), interval_(interval) {
  reader_ = start("prof-reader", reader_failure_, [this] { read(); });
  try {
    unwinder_ = start("prof-unwinder", collector_failure_, [this] { collect(); });
  } catch (...) {
    join();
    throw;
  }
}

Recorder::~Recorder() { join(); }

// While stacks are being completed from live memory, each sample is fetched as soon as it is due. A ring's own
// wake-up mark cannot be changed once it is mapped, and one low enough for this would cost every recording dearly.
Nanoseconds Recorder::time_to_next_look() const {
  constexpr Nanoseconds kMargin = 30 * kMicrosecond;
  const Nanoseconds since = now() - collector_.progress().needed_haste.load(std::memory_order_relaxed);
  if (since < 0 || since > std::max(30 * kMillisecond, 10 * interval_)) return kLongestWait;
  const Nanoseconds step = std::max(interval_, 500 * kMicrosecond);
  return std::min(step - since % step + kMargin, kMillisecond + kMargin);
}

void Recorder::read() {
  const Nanoseconds start = now();
  for (Nanoseconds published = start; !stopping_;) {
    const Nanoseconds wait = time_to_next_look();
    source_.wait(wait == kLongestWait && now() - queue_.last_change() > kQuietSpell ? 2 * wait : wait);
    const bool marks = queue_.has_room() && wants_mark_.exchange(false);
    const Nanoseconds before = now();
    source_.drain(queue_);
    if (marks) {
      source_.flush(queue_);
      queue_.mark(before);
    }
    // The longer that no sample has needed the live process, the longer the next ones may be left to pile up.
    const Nanoseconds needed_process = collector_.progress().needed_process.load(std::memory_order_relaxed);
    const Nanoseconds calm = now() - std::max(start, needed_process);
    const bool is_due = now() - published >= std::min(calm / 4, kLongestBatch) || time_to_next_look() != kLongestWait;
    if (queue_.publish(is_due)) {
      published = now();
    } else if (now() - published >= kLongestWait && now() - needed_process < kSecond) {
      queue_.nudge();  // A runtime may write its files just as it falls asleep, and they are sought with each batch.
    }
  }
  source_.finish(queue_);
}

void Recorder::collect() {
  for (EventBatch batch; queue_.pop(batch);) {
    const auto& needed_haste = collector_.progress().needed_haste;
    const bool was_unhurried = time_to_next_look() == kLongestWait;
    const Nanoseconds before = needed_haste;
    {
      const std::lock_guard lock(collecting_);
      collector_.take(batch.events);
      collected_until_ = std::max(collected_until_, batch.mark);
    }
    if (batch.mark != 0) caught_up_.notify_one();
    if (was_unhurried && needed_haste != before) source_.wake();
  }
}

std::unique_lock<std::mutex> Recorder::catch_up_and_pause() {
  const Nanoseconds asked = now();
  wants_mark_ = true;
  source_.wake();
  std::unique_lock lock(collecting_);
  caught_up_.wait_for(lock, std::chrono::seconds(5),
                      [&] { return collected_until_ >= asked; });  // A thread may have failed.
  return lock;
}

void Recorder::join() {
  stopping_ = true;
  source_.wake();
  if (reader_.joinable()) reader_.join();
  queue_.close();
  if (unwinder_.joinable()) unwinder_.join();
}

void Recorder::stop() {
  join();
  if (reader_failure_) std::rethrow_exception(reader_failure_);
  if (collector_failure_) std::rethrow_exception(collector_failure_);
}

}  // namespace prof
