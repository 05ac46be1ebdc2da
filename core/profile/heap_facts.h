// What a heap profile knows about the run as a whole.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "core/base/clock.h"

namespace prof {

/// One site's part of the timeline or of the sizes, so that those can be had for any choice of sites. They add up.
struct HeapPoint {
  /// The numbers are stored in profiles.
  enum class Kind : uint8_t {
    kLive,     ///< By how many bytes what is live has changed in the step `bin` of the timeline.
    kLeft,     ///< The bytes that processes still had as they ended in that step.
    kObjects,  ///< Allocated in the size class whose limit is 2 to the power of `bin`.
    kBytes,
  };

  Kind kind = Kind::kLive;
  uint8_t bin = 0;
  int64_t amount = 0;
};

struct HeapFacts {
  /// The allocations of more than half of `limit` bytes, and at most that.
  struct SizeClass {
    int64_t limit = 0;
    int64_t objects = 0;
    int64_t bytes = 0;
  };

  /// What the processes had in memory at one moment.
  struct Residence {
    Nanoseconds time = 0;  ///< Since the start.
    int64_t live = 0;      ///< By the samples.
    int64_t anonymous = 0;
    int64_t malloc_areas = 0;  ///< How much of that may lie in glibc's heaps.
    int64_t files = 0;
    int64_t shared = 0;

    int64_t resident() const { return anonymous + files + shared; }
  };

  int64_t interval = 0;
  int64_t period = 0;    ///< Its number, if it is one of --every.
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
  std::vector<int64_t> resident;  ///< Likewise, that were in memory. Empty if that is not known.
  Residence widest_gap;           ///< Where the most was in memory beyond what was live.
};

/// An estimate as a stored value, far from overflow.
inline int64_t rounded(double estimate) { return std::llround(std::clamp(estimate, 0.0, 1e17)); }

}  // namespace prof
