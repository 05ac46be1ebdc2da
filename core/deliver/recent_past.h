// The latest part of a recording with --last, in memory that does not grow with its length.
#pragma once

#include <deque>

#include "core/profile/profile.h"

namespace prof {

/// The recording is cut into short periods, and it keeps those that reach into the latest `length`.
class RecentPast {
 public:
  explicit RecentPast(Nanoseconds length) : length_(length) {}

  static Nanoseconds period_for(Nanoseconds length) { return std::clamp(length / 4, kSecond, 60 * kSecond); }

  /// `end` is monotonic.
  void add(Profile period, Nanoseconds end);
  /// Exactly the latest `length`, or all that there is. There must have been a period.
  Profile whole() const;

 private:
  Nanoseconds length_;
  Nanoseconds end_ = 0;
  std::deque<Profile> periods_;
};

}  // namespace prof
