// Keeps a part of a recording's time.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// The times from `from` up to `to`.
struct TimeWindow {
  std::optional<Nanoseconds> from;
  std::optional<Nanoseconds> to;

  explicit operator bool() const { return from || to; }

  /// The profile starts at `start` on the window's axis. A wait counts for as much of it as lies inside, so windows
  /// that lie end to end add up to the whole. Throws Error, which speaks of the profile as "it", if that has no times.
  void apply_to(Profile& profile, Nanoseconds start = 0) const;
};

struct Interval {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
};

/// Keeps what lies in `intervals`, which are in order and do not overlap. The profile must have times, and its axis
/// stays as it is.
void keep_intervals(Profile& profile, std::span<const Interval> intervals);

}  // namespace prof
