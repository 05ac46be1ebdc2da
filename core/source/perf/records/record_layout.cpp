#include "core/source/perf/records/record_layout.h"

#include <utility>

namespace prof {
namespace {}  // namespace

RecordLayout::RecordLayout(const perf_event_attr& attributes) : in_sample_{.end = kWord} {
  size_t unused = 0;
  const auto place = [&](Offsets& offsets, uint64_t field, size_t& offset) {
    if ((attributes.sample_type & field) != 0) offset = std::exchange(offsets.end, offsets.end + kWord);
  };
  place(in_sample_, PERF_SAMPLE_IDENTIFIER, in_sample_.event_id);
  place(in_sample_, PERF_SAMPLE_IP, pc_offset_);
  place(in_sample_, PERF_SAMPLE_TID, in_sample_.ids);
  place(in_sample_, PERF_SAMPLE_TIME, in_sample_.time);
  place(in_sample_, PERF_SAMPLE_ADDR, unused);
  place(in_sample_, PERF_SAMPLE_ID,
        (attributes.sample_type & PERF_SAMPLE_IDENTIFIER) != 0 ? unused : in_sample_.event_id);
  place(in_sample_, PERF_SAMPLE_STREAM_ID, unused);
  place(in_sample_, PERF_SAMPLE_CPU, unused);
  if (attributes.sample_id_all == 0) return;
  place(in_trailer_, PERF_SAMPLE_TID, in_trailer_.ids);
  place(in_trailer_, PERF_SAMPLE_TIME, in_trailer_.time);
  place(in_trailer_, PERF_SAMPLE_ID, in_trailer_.event_id);
  place(in_trailer_, PERF_SAMPLE_STREAM_ID, unused);
  place(in_trailer_, PERF_SAMPLE_CPU, unused);
  place(in_trailer_, PERF_SAMPLE_IDENTIFIER, in_trailer_.event_id);
}

RecordOrigin RecordLayout::origin_of(const RecordView& record) const {
  const bool is_sample = record.header().type == PERF_RECORD_SAMPLE;
  const Offsets& offsets = is_sample ? in_sample_ : in_trailer_;
  if (record.size() < offsets.end + (is_sample ? 0 : kWord)) return {};
  const size_t base = is_sample ? 0 : record.size() - offsets.end;
  const uint64_t ids = record.word_at(base + offsets.ids);
  // Any two times may be subtracted, whatever a record says.
  const uint64_t time = std::min<uint64_t>(record.word_at(base + offsets.time), INT64_MAX / 4);
  return {static_cast<int32_t>(ids), static_cast<int32_t>(ids >> 32), static_cast<Nanoseconds>(time),
          record.word_at(base + offsets.event_id)};
}

}  // namespace prof
