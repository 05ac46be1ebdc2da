// prof's side of the ring. Any profiled process can write anything there, so nothing read from it is trusted.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "core/base/byte_reader.h"
#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "core/base/mapped_region.h"
#include "core/binary/mapped_file.h"
#include "core/heap/wire.h"

namespace prof {

struct HeapOptions {
  static constexpr int64_t kDefaultInterval = 512 << 10;

  int64_t interval = kDefaultInterval;
  uint32_t stack_limit = wire::kLargestStack;
  bool wants_mappings = false;
  bool injects = false;  ///< Into running processes.
};

/// Owned by the reader thread, except where noted.
class HeapRing {
 public:
  struct Message {
    uint32_t number = 0;
    wire::Slot::Record record{};
    Bytes registers;
    Bytes capture;
    Bytes stack;
  };

  /// The ring is closed when the calling thread ends, if not before. Throws Error.
  explicit HeapRing(const HeapOptions& options);
  HeapRing(const HeapRing&) = delete;
  HeapRing& operator=(const HeapRing&) = delete;
  ~HeapRing();

  /// The value of wire::kVariable that leads a shim here.
  std::string locator() const;
  int descriptor() const { return file_.get(); }
  // Any thread may call these.
  bool is_among(std::span<const MappedFile> mappings) const;
  bool is_mapped_by(int32_t pid) const;
  /// Makes its pages now, so that they count against prof's cgroup and not against a writer's.
  void pay_for_memory() const;
  /// Writers stop.
  void close() const { ring_->reader = 0; }
  /// Frees its pages, which processes that go on mapping it would keep. It reads as closed.
  void discard() const;

  /// About how much of it a writer has touched.
  int64_t bytes_used() const;
  wire::Ring& shared() const { return *ring_; }

  /// The next finished record, if it is no later than `until`. Its bytes last until the next call. Records come in an
  /// order in which they can have happened; one that is still being written is passed over, and comes when it is done.
  std::optional<Message> next(Nanoseconds until);
  /// Stops waiting for the records of writers that have died or are stopped. Returns how many of these may yet live.
  /// `has_own_ids` says that their tids mean nothing to prof.
  int64_t abandon_overdue(bool has_own_ids = false);
  /// Either may be null.
  void answer(uint32_t hello, const wire::Plan* plan, const Recipe* recipe);

  /// Returns when there is much to read, or a hello.
  void wait(Nanoseconds timeout);
  /// Any thread may call this.
  void wake();

 private:
  struct Unfinished {
    wire::Position position;
    Nanoseconds since = 0;
  };

  wire::Slot& slot(uint32_t number) const { return ring_->slots[number % wire::kSlots]; }
  bool is_ready(uint32_t number) const;
  std::optional<Message> read(uint32_t number, Nanoseconds until) const;
  void give_back();

  Descriptor file_;
  MappedRegion memory_;
  wire::Ring* ring_ = nullptr;
  uint64_t identity_ = 0;
  std::string name_;
  robust_list_head robust_futexes_{};
  robust_list robust_entry_{};
  uint32_t furthest_data_ = 0;
  uint32_t furthest_slot_ = 0;
  wire::Position next_;
  std::deque<Unfinished> unfinished_;
  uint32_t plans_made_ = 0;
  std::atomic<bool> is_woken_ = false;
};

}  // namespace prof
