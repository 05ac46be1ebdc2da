// Keeps a part of a recording's time.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/profile.h"

namespace prof {

/// The times from `from` up to `to`, counted from the start of the profile.
struct TimeWindow {
  std::optional<Nanoseconds> from;
  std::optional<Nanoseconds> to;

  explicit operator bool() const { return from || to; }

  /// Throws Error if it has a bound, and the profile has no times.
  void check(const Profile& profile) const;
  /// A wait counts for as much of it as lies inside. Time that no sample covers is shared out like the rest. So windows
  /// that lie end to end add up to the whole. Throws Error likewise.
  void apply_to(Profile& profile, Warnings& warnings) const;
};

}  // namespace prof
