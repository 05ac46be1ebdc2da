// A thread through which to look at a process, whose first may have exited and then shows nothing.
#pragma once

#include <algorithm>

#include "core/process/procfs.h"

namespace prof {

/// `pid` if there is none.
inline int32_t living_thread_of(int32_t pid) {
  if (!has_ended(pid)) return pid;
  const std::vector<int32_t> tids = list_threads(pid);
  const auto found = std::ranges::find_if_not(tids, has_ended);
  return found == tids.end() ? pid : *found;
}

}  // namespace prof
