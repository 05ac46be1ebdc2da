// Turns the kernel's records into events.
#pragma once

#include <optional>

#include "core/perf/ring.h"
#include "core/process/events.h"

namespace prof {

/// Which event wrote a record, and in which thread.
struct RecordOrigin {
  int32_t pid = 0;
  int32_t tid = 0;
  Nanoseconds time = 0;
  uint64_t event_id = 0;
};

/// One thread at a time may use it.
class RecordDecoder {
 public:
  /// The fields that every record must have. PERF_SAMPLE_PERIOD and PERF_SAMPLE_CALLCHAIN may be added.
  static constexpr uint64_t kSampleType =
      PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

  /// Mapped files are opened in `modules` as their records are decoded, while their process may still be there.
  RecordDecoder(const perf_event_attr& attributes, ModuleTable& modules);

  static RecordOrigin origin_of(const RecordView& record);

  /// Empty for a record that is of no interest, or malformed. The event's spans last until the next call.
  std::optional<Event> decode(const RecordView& record);

  /// What one more sample would weigh.
  int64_t typical_weight() const { return weight_; }

 private:
  std::optional<SampleEvent> decode_sample(const RecordView& record, const RecordOrigin& origin);
  std::optional<MapEvent> decode_mapping(ByteReader body, uint16_t misc);

  uint64_t sample_type_;
  size_t register_bytes_;
  int64_t weight_;
  ModuleTable& modules_;
  std::vector<uint8_t> spare_frames_;
  std::vector<uint8_t> spare_registers_;
  std::vector<uint8_t> spare_body_;
};

}  // namespace prof
