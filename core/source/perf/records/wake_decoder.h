// Turns the samples of the tracepoints in wake_tracepoints.h into events.
#pragma once

#include "core/source/perf/records/record_decoder.h"
#include "core/source/perf/wake_tracepoints.h"

namespace prof {

/// One thread at a time may use it.
class WakeDecoder {
 public:
  /// `attributes` are those of the event that has stacks.
  WakeDecoder(const perf_event_attr& attributes, const WakeTracepoints& tracepoints, ModuleTable& modules)
      : decoder_(attributes, modules), tracepoints_(tracepoints) {}

  /// Empty unless it tells of a wake-up of a thread that prof can know. The spans last as RecordDecoder's do.
  std::optional<Event> decode(const RecordView& record);

 private:
  RecordDecoder decoder_;
  WakeTracepoints tracepoints_;
  absl::flat_hash_map<int32_t, int32_t> own_tids_;  ///< By those of the first PID namespace.
  std::vector<uint8_t> spare_;
};

}  // namespace prof
