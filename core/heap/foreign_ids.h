// From the ids that the threads in another PID namespace know themselves by, to those that prof knows them by.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/process/procfs.h"

namespace prof {

class ForeignIds {
 public:
  /// Does nothing if the thread has gone.
  void learn(int32_t tid) {
    if (const int32_t own = own_id_of(tid); own != 0) ours_[theirs_[tid] = own] = tid;
  }
  void forget(int32_t tid) {
    const auto known = theirs_.extract(tid);
    if (known && translate(known.mapped()) == tid) ours_.erase(known.mapped());
  }
  /// 0 if it is not known.
  int32_t translate(int32_t own) const {
    const auto known = ours_.find(own);
    return known == ours_.end() ? 0 : known->second;
  }

 private:
  absl::flat_hash_map<int32_t, int32_t> ours_;
  absl::flat_hash_map<int32_t, int32_t> theirs_;
};

}  // namespace prof
