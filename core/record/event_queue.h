// The bounded hand-over from the thread that drains the rings to the thread that unwinds.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <condition_variable>
#include <mutex>
#include <vector>

#include "core/source/events.h"

namespace prof {

/// Events, with the bytes that their spans point to.
struct EventBatch {
  std::vector<Event> events;
  /// Never grown past their first capacity, so that spans into them stay good.
  std::vector<std::vector<uint8_t>> blocks;
  size_t bytes = 0;
  Nanoseconds mark = 0;  ///< If not 0, everything up to this time has been delivered with it.
};

/// The producer never waits. When the consumer falls behind, samples first lose their stacks and then become losses;
/// no other event is ever dropped.
class EventQueue final : public EventSource::Sink {
 public:
  struct Limits {
    size_t keep_stacks = 32 << 20;  ///< Queued bytes.
    size_t keep_samples = 48 << 20;
  };

  explicit EventQueue(Limits limits) : limits_(limits) {}

  // For the producer.
  void take(Event&& event) override;
  bool has_room() override;
  /// Publishes, even if there is nothing to say but the mark.
  void mark(Nanoseconds time);
  /// Wakes the consumer if there is much to do, or something that cannot wait, or if `at_once`. Returns whether it did.
  /// A few large batches cost far less than many small ones, each of which starts with cold caches.
  bool publish(bool at_once);
  /// Wakes the consumer if nothing is queued, and gives it an empty batch.
  void nudge();
  void close();

  /// For the consumer: waits, and swaps everything queued with `batch`, whose storage is then reused.
  /// False once the queue is closed and empty.
  bool pop(EventBatch& batch);

  /// The time of the latest event that was no sample. For the thread that calls take().
  Nanoseconds last_change() const { return last_change_; }

 private:
  Bytes keep(Bytes bytes);

  Limits limits_;
  std::mutex mutex_;
  std::condition_variable ready_;
  EventBatch queued_;
  /// By tid, where in the queue its dropped samples are being added up.
  absl::flat_hash_map<int32_t, size_t> losses_;
  size_t current_block_ = 0;
  Nanoseconds last_change_ = now();
  bool is_urgent_ = false;
  bool is_published_ = false;
  bool closed_ = false;
};

}  // namespace prof
