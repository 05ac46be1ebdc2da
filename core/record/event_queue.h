// The bounded hand-over from the thread that drains the rings to the thread that unwinds.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <condition_variable>
#include <mutex>
#include <vector>

#include "core/record/cut_request.h"
#include "core/source/events.h"

namespace prof {

/// Events, with the bytes that their spans point to.
struct EventBatch {
  std::vector<Event> events;
  /// Never grown past their first capacity, so that spans into them stay good.
  std::vector<std::vector<uint8_t>> blocks;
  size_t bytes = 0;
  std::vector<std::pair<size_t, CutRequest>> requests;  ///< Each comes after that many of the events.
};

/// The producer never waits. When the consumer falls behind, samples first lose their stacks and then become losses;
/// no other event is ever dropped.
class EventQueue {
 public:
  struct Limits {
    size_t keep_stacks = 32 << 20;  ///< Queued bytes.
    size_t keep_samples = 48 << 20;
  };

  explicit EventQueue(Limits limits) : limits_(limits) {}

  // For the producer.
  void add(Event&& event);
  void add(CutRequest request);
  size_t bytes();
  /// False while a source that can wait should.
  bool has_room() { return bytes() < limits_.keep_stacks / 8; }
  /// Wakes the consumer, even for an empty batch.
  void publish();
  void close();

  /// For the consumer: waits, and swaps everything queued with `batch`, whose storage is then reused.
  /// False once the queue is closed and empty.
  bool pop(EventBatch& batch);

 private:
  Bytes keep(Bytes bytes);

  Limits limits_;
  std::mutex mutex_;
  std::condition_variable ready_;
  EventBatch queued_;
  /// By tid, where in the queue its dropped samples are being added up.
  absl::flat_hash_map<int32_t, size_t> losses_;
  size_t current_block_ = 0;
  bool is_published_ = false;
  bool closed_ = false;
};

}  // namespace prof
