// Turns the kernel's records into events.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <optional>

#include "core/source/events.h"
#include "core/source/perf/records/record_layout.h"

namespace prof {

/// A frequency is reached from a period of 1, which the kernel may throttle for a moment.
constexpr Nanoseconds kNotableThrottling = 50 * kMillisecond;
constexpr const char* kThrottleWarning =
    "the kernel throttled the sampling, which came faster than kernel.perf_event_max_sample_rate allows, so some time "
    "has no samples; sample less often";

/// For the records of one event. One thread at a time may use it.
class RecordDecoder {
 public:
  /// Gets each mapping before its file is opened, with the generation of its inode and the time.
  using Amend = std::function<void(MappedFile&, uint64_t generation, Nanoseconds)>;

  /// Mapped files are opened in `modules` as their records are decoded, while their process may still be there.
  RecordDecoder(const perf_event_attr& attributes, ModuleTable& modules, Amend amend = {});

  RecordOrigin origin_of(const RecordView& record) const { return layout_.origin_of(record); }

  /// Empty for a record that is of no interest, or malformed. The event's spans point into the record; if that wraps,
  /// they last until the next call.
  std::optional<Event> decode(const RecordView& record);

  /// Of what follows the origin in a sample.
  size_t payload_offset() const { return layout_.period_offset(); }
  size_t trailer_size() const { return layout_.trailer_size(); }

  /// What one more sample would weigh.
  int64_t typical_weight() const { return weight_; }
  /// For how long the kernel has taken no samples because they came too fast.
  Nanoseconds throttled() const { return throttled_; }

 private:
  bool has(uint64_t field) const { return (attributes_.sample_type & field) != 0; }
  size_t past_counters(const RecordView& record, size_t offset) const;
  size_t past_traces(const RecordView& record, size_t offset) const;
  std::optional<SampleEvent> decode_sample(const RecordView& record, const RecordOrigin& origin);
  std::optional<MapEvent> decode_mapping(ByteReader body, perf_event_header header, Nanoseconds time);
  LossEvent decode_loss(int64_t records, const RecordOrigin& origin);
  std::optional<LossEvent> decode_throttle(ByteReader body, bool is_start, const RecordOrigin& origin);
  bool is_clock() const;

  perf_event_attr attributes_;
  RecordLayout layout_;
  size_t register_bytes_;
  int64_t weight_;
  ModuleTable& modules_;
  Amend amend_;
  absl::flat_hash_map<int32_t, Nanoseconds> weighed_until_;  ///< By tid.
  std::optional<Nanoseconds> first_sample_;
  absl::flat_hash_map<uint64_t, RecordOrigin> throttles_;  ///< Those that have not ended, by the id of their stream.
  Nanoseconds throttled_ = 0;
  Nanoseconds throttle_remainder_ = 0;  ///< That makes up no whole sample yet.
  std::vector<uint8_t> spare_frames_;
  std::vector<uint8_t> spare_registers_;
  std::vector<uint8_t> spare_body_;
};

/// The body of a record of either kind of mapping, up to its path. `generation` is that of the inode, if it is given.
MappedFile read_mapped_file(ByteReader& body, perf_event_header header, uint64_t& generation);

}  // namespace prof
