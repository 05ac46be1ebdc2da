// A request for a cut. It travels with the events, and each thread on its way adds what only that thread may read.
#pragma once

#include "core/profile/cut.h"

namespace prof {

struct CutRequest {
  Occasion occasion = Occasion::kEnd;
  Nanoseconds time = now();

  bool is_wanted = false;  ///< See Cut.

  // From the main thread, about the command.
  std::optional<int32_t> exit_status;
  Nanoseconds run_delay = 0;           ///< See Command.
  std::optional<Nanoseconds> charged;  ///< The CPU time that the kernel has charged to it and to what it has reaped.

  // From the reader, before it delivers the events up to this time.
  std::map<int32_t, int64_t> totals;  ///< The count of the event under each root, sampled or not.
  int64_t period = 0;                 ///< What a sample weighs.
  Nanoseconds exit_time = 0;          ///< The part of the totals that only `charged` shows.
  bool has_small_rings = false;
  bool was_throttled = false;
};

}  // namespace prof
