// The two threads of a recording: one that only drains the source, and one that unwinds.
#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "core/record/collector.h"
#include "core/record/event_queue.h"

namespace prof {

/// From construction until stop(), the source and the collector belong to its threads.
class Recorder {
 public:
  /// `interval` is the usual time between two samples of a busy thread.
  Recorder(EventSource& source, Collector& collector, Nanoseconds interval);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Ends the sampling and returns when every event has been collected. Rethrows what a thread failed with.
  void stop();

  /// Waits until all that has happened so far has been collected. The collector is then the caller's for as long as the
  /// lock is held, while events go on being queued.
  std::unique_lock<std::mutex> catch_up_and_pause();
  /// While that lock is held: the time up to which all has been collected.
  Nanoseconds collected_until() const { return collected_until_; }

 private:
  Nanoseconds time_to_next_look() const;
  void read();
  void collect();
  void join();

  EventSource& source_;
  Collector& collector_;
  Nanoseconds interval_;
  EventQueue queue_{EventQueue::Limits{}};
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> wants_mark_ = false;
  std::mutex collecting_;
  std::condition_variable caught_up_;
  Nanoseconds collected_until_ = 0;
  std::exception_ptr reader_failure_;
  std::exception_ptr collector_failure_;
  std::thread reader_;
  std::thread unwinder_;
};

}  // namespace prof
