// The events that can trigger a sample, and how each is asked of the kernel.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace prof {

struct EventKind {
  std::string_view name;
  uint32_t type = 0;
  uint64_t config = 0;
  std::string_view value_name;  ///< What its total is called in a profile.
  std::string_view unit;
  /// If not 0, a sample is taken at this count of events by default, and not at a frequency. Events that come in
  /// bursts defeat the kernel's frequency control, which would weigh them wrongly.
  int64_t default_period = 0;

  bool is_clock() const { return unit == "nanoseconds"; }
};

/// It never happens. It brings the records of mappings, forks and exits alone.
extern const EventKind kNoSamples;

/// A page fault once it has been handled, when the size of its page is known, unless it had to read from a disk.
extern const EventKind kTouchedPages;

/// The first is the default.
std::span<const EventKind> event_kinds();

/// Throws Error, naming the events that do work here, if `name` is unknown or this machine lacks it.
const EventKind& find_event_kind(std::string_view name);

}  // namespace prof
