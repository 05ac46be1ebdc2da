// Decides when the reader looks at its source, and when it wakes the unwinding thread.
#pragma once

#include <atomic>
#include <random>

#include "core/source/events.h"

namespace prof {

/// prof's cost is mostly wake-ups and cold caches, so a few large batches cost far less than many small ones. But some
/// samples need the live process, and so have to be dealt with soon. It reads no clock.
class Pacing {
 public:
  /// `interval` is the usual time between two samples of a busy thread.
  Pacing(Nanoseconds interval, Nanoseconds start) : interval_(interval), start_(start) {}

  // For the unwinding thread. Each takes the time of a sample.
  /// It has generated code, which is read from the process and named from files that the process may delete.
  void note_generated_code(Nanoseconds time) { needed_process_ = time; }
  /// Its runtime has just started, or has new code. That can be read only until it goes, which it often does at once.
  void note_young_runtime(Nanoseconds time) { needed_process_ = young_runtime_ = time; }
  /// Its walk was cut, and needed the live stack. `number` counts all samples.
  void note_cut_walk(Nanoseconds time, int64_t number, bool shows_in_record);

  /// Whether each sample is to be fetched as soon as it is due. Any thread may ask.
  bool is_in_step(Nanoseconds time) const;
  /// Even then, some looks are put off by up to this long. Any thread may ask.
  Nanoseconds longest_delay() const { return std::min(step(), 50 * kMillisecond); }

  // For the reader.
  void note(const Event& event);
  Nanoseconds time_to_next_look(Nanoseconds time);
  /// Whether to wake the unwinding thread for the bytes that are queued, which may be none.
  bool hands_over(Nanoseconds time, size_t queued);

 private:
  Nanoseconds step() const { return std::max(interval_, 500 * kMicrosecond); }

  Nanoseconds interval_;
  Nanoseconds start_;
  std::atomic<Nanoseconds> needed_process_ = 0;
  std::atomic<Nanoseconds> needed_stack_ = 0;  ///< The latest of a run of cut walks.
  std::atomic<Nanoseconds> young_runtime_ = INT64_MIN / 2;
  int64_t last_cut_ = INT32_MIN;
  Nanoseconds last_change_ = start_;  ///< The latest event that was no sample.
  Nanoseconds handed_over_ = start_;
  bool is_urgent_ = false;
  std::minstd_rand random_{static_cast<uint32_t>(start_)};
};

}  // namespace prof
