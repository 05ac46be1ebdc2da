// What the kernel is asked for: the attributes of the event that samples, and of those that go with it.
#pragma once

#include <optional>

#include "core/base/warnings.h"
#include "core/source/perf/event_kinds.h"
#include "core/source/perf/records/record_stream.h"

namespace prof {

struct SamplingOptions {
  const EventKind* event = event_kinds().data();
  int64_t frequency = 999;
  std::optional<int64_t> period;  ///< Events per sample, in place of a frequency.
  std::optional<uint32_t> stack_size;
  uint64_t register_mask = 0;
  std::optional<size_t> stack_pointer_word;  ///< Its place among those registers. Without it no snapshot is trimmed.
  bool reports_switches = false;
  bool reports_page_sizes = false;
};

struct EventAttributes {
  /// Leaves out what the kernel lacks or refuses. Throws Error if perf_event cannot be used.
  EventAttributes(const SamplingOptions& options, Warnings& warnings);

  bool has_census() const { return samples.config != kNoSamples.config || samples.type != kNoSamples.type; }
  /// The events that go with one of `attributes`, which are `samples` as they are set on some target, and with it.
  std::vector<Role> roles_beside(const perf_event_attr& attributes) const;
  perf_event_attr of(Role role, perf_event_attr attributes) const;

  perf_event_attr samples{};
  int64_t frequency = 0;
  Nanoseconds clock_period = 0;          ///< 0 for other events.
  Nanoseconds boost_period = 0;          ///< 0 if the rate is never raised.
  uint32_t stack_size = 0;               ///< Of a sample, whoever copies it.
  std::optional<WakeTracepoints> wakes;  ///< If wake-ups are wanted, and may be seen.

 private:
  void choose_rate(const SamplingOptions& options, Warnings& warnings);
  void drop_unavailable_features(Warnings& warnings);
  perf_event_attr of_tracepoint(Role role, perf_event_attr attributes) const;
};

}  // namespace prof
