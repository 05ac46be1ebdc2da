// When the time that no sample covers has passed, from readings of the kernel's count.
#pragma once

#include <vector>

#include "core/base/clock.h"

namespace prof {

class GapTimes {
 public:
  /// Both amounts are since the start of the recording.
  struct Reading {
    Nanoseconds time = 0;
    int64_t counted = 0;
    int64_t sampled = 0;
  };
  struct Share {
    Nanoseconds time = 0;
    double until = 0;  ///< The part of the whole that has passed by then.
  };

  void add(const Reading& reading);
  /// Forgets those before `reading`.
  void restart(const Reading& reading) {
    readings_ = {reading};
    stride_ = 1;
  }
  /// How `weight` was spread from the last reading before `since` until `last`. What the readings do not explain is
  /// shared out like the count. The last share completes it.
  std::vector<Share> shares(int64_t weight, Nanoseconds since, const Reading& last) const;

 private:
  std::vector<Reading> readings_;
  size_t offered_ = 0;
  size_t stride_ = 1;  ///< Of that many, one is kept.
};

}  // namespace prof
