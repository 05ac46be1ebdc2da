// One CPU's ring of records, shared with the kernel, and the merging of several into time order.
#pragma once

#include <absl/functional/function_ref.h>
#include <linux/perf_event.h>

#include <optional>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/base/clock.h"

namespace prof {

/// A record where it lies. It may wrap around the ring's end, and most of a sample is padding, so it is copied only
/// piece by piece.
class RecordView {
 public:
  RecordView() = default;
  explicit RecordView(Bytes first, Bytes second = {}) : first_(first), second_(second) {}

  size_t size() const { return first_.size() + second_.size(); }
  /// 0 if the record is too short.
  uint64_t word_at(size_t offset) const;
  perf_event_header header() const;
  /// The part of [offset, offset + size) that the record has. If it wraps, it is copied into `spare`.
  Bytes bytes(size_t offset, size_t size, std::vector<uint8_t>& spare) const;

 private:
  Bytes first_;
  Bytes second_;
};

/// Owned by the reader thread.
class Ring {
 public:
  /// `data` has a size that is a power of two.
  Ring(perf_event_mmap_page& control, Bytes data) : control_(&control), data_(data) {}

  /// Takes note of how far the kernel has written.
  void refresh();
  /// The record at `position`, which is tail() or the end of an earlier record. Empty at the end of what is written.
  RecordView at(uint64_t position) const;
  uint64_t tail() const { return tail_; }
  /// If the ring has no room for `size` more bytes just now: the last position at which it had.
  std::optional<uint64_t> last_room_for(uint64_t size) const;
  /// Gives the first record's space back to the kernel.
  void pop(const RecordView& record);

 private:
  perf_event_mmap_page* control_;
  Bytes data_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
};

/// Passes on the rings' records in time order. Guarantee: no record is passed on before one that caused it, such as a
/// sample before the mapping that it lies in, even if the two are in different rings.
/// The latest time seen in a first look at the rings has already passed, so a second look finds every record that was
/// complete by then. Later ones stay in their ring for the next call.
void merge_rings(std::span<Ring> rings, absl::FunctionRef<Nanoseconds(const RecordView&)> time_of,
                 absl::FunctionRef<void(const RecordView&, size_t ring)> take);

}  // namespace prof
