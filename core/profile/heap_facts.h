// What a heap profile knows about the run as a whole.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "core/base/clock.h"

namespace prof {

struct HeapFacts {
  /// The allocations of more than half of `limit` bytes, and at most that.
  struct SizeClass {
    int64_t limit = 0;
    int64_t objects = 0;
    int64_t bytes = 0;
  };

  int64_t interval = 0;
  int64_t snapshot = 0;  ///< Its number, if it was taken during the run.
  // One standard deviation of the sampling, in bytes.
  int64_t allocated_error = 0;
  int64_t peak_error = 0;
  int64_t live_error = 0;
  Nanoseconds peak_time = 0;  ///< Since the start.
  int64_t lost_frees = 0;
  int64_t doubted_bytes = 0;  ///< Left out of the live values, since their frees may be among the lost.
  std::vector<SizeClass> sizes;
  Nanoseconds timeline_step = 0;
  std::vector<int64_t> timeline;  ///< The most bytes that were live in each step.
};

/// An estimate as a stored value, far from overflow.
inline int64_t rounded(double estimate) { return std::llround(std::clamp(estimate, 0.0, 1e17)); }

}  // namespace prof
