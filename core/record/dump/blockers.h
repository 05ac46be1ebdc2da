// Finds whom a sleeping thread waits for, from its call of futex and glibc's record of the mutex.
#pragma once

#include <span>

#include "core/profile/thread_facts.h"

namespace prof {

class Blockers {
 public:
  Blockers(int32_t pid, std::span<const int32_t> tids);

  /// Empty unless it waits for a pthread mutex, or in pthread_join.
  std::optional<Blocker> of(int32_t tid) const;

 private:
  int32_t pid_;
  std::map<int32_t, int32_t> tids_;  ///< By those that the process itself sees.
};

}  // namespace prof
