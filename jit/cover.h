// A union of address ranges.
#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>

#include "core/base/address.h"

namespace prof {

class Cover {
 public:
  bool empty() const { return starts_.empty(); }

  bool contains(ProcessRange range) const {
    const auto next = starts_.lower_bound(range.start);
    return range.size() == 0 || (next != starts_.end() && next->second <= range.start && range.end <= next->first);
  }

  void add(ProcessRange range) {
    auto next = starts_.lower_bound(range.start);
    for (; next != starts_.end() && next->second <= range.end; next = starts_.erase(next))
      range = {std::min(range.start, next->second), std::max(range.end, next->first)};
    starts_[range.end] = range.start;
  }

 private:
  absl::btree_map<ProcessAddress, ProcessAddress> starts_;  ///< By end.
};

}  // namespace prof
