// Where the fields that say who and when lie in the records of one event.
#pragma once

#include "core/source/perf/rings/ring.h"

namespace prof {

/// Records are made of these.
constexpr size_t kWord = sizeof(uint64_t);

constexpr uint64_t kFormatLost = 1 << 4;  ///< PERF_FORMAT_LOST, which older headers lack.
/// The fields that prof asks for. It may add the period and the kernel's chain.
constexpr uint64_t kOwnSampleType =
    PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

/// Which event wrote a record, and in which thread. What the record does not say is 0.
struct RecordOrigin {
  int32_t pid = 0;
  int32_t tid = 0;
  Nanoseconds time = 0;
  uint64_t event_id = 0;
};

/// A sample starts with those fields; every other record ends with them.
class RecordLayout {
 public:
  explicit RecordLayout(const perf_event_attr& attributes);

  RecordOrigin origin_of(const RecordView& record) const;

  /// 0 if samples lack it.
  size_t pc_offset() const { return pc_offset_; }
  /// Of a sample's period, or of what follows in its place.
  size_t period_offset() const { return in_sample_.end; }
  size_t trailer_size() const { return in_trailer_.end; }

 private:
  static constexpr size_t kAbsent = 1 << 20;  ///< Past the end of any record, where every word reads as 0.
  struct Offsets {
    size_t ids = kAbsent;
    size_t time = kAbsent;
    size_t event_id = kAbsent;
    size_t end = 0;
  };

  Offsets in_sample_;
  Offsets in_trailer_;
  size_t pc_offset_ = 0;
};

}  // namespace prof
