// How far a recording has got. The unwinding thread writes it, and any thread may read it.
#pragma once

#include <atomic>

#include "core/base/clock.h"

namespace prof {

struct Progress {
  std::atomic<Nanoseconds> start = now();
  std::atomic<bool> is_paused;
  std::atomic<int64_t> samples;
  std::atomic<int64_t> whole;
  std::atomic<int64_t> lost;
  std::atomic<int64_t> tasks_ended;
};

}  // namespace prof
