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

}  // namespace prof
