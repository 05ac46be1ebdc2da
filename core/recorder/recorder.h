// The two threads of a recording: one that only drains the source, and one that unwinds.
#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "core/recorder/collector.h"
#include "core/recorder/event_queue.h"

namespace prof {

/// From construction until stop(), the source and the collector belong to its threads.
class Recorder {
 public:
  Recorder(EventSource& source, Collector& collector);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Ends the sampling and returns when every event has been collected. Rethrows what a thread failed with.
  void stop();

 private:
  void read();
  void collect();
  void join();

  EventSource& source_;
  Collector& collector_;
  EventQueue queue_{EventQueue::Limits{}};
  std::atomic<bool> stopping_ = false;
  std::exception_ptr reader_failure_;
  std::exception_ptr collector_failure_;
  std::thread reader_;
  std::thread unwinder_;
};

}  // namespace prof
