// Reads how much memory some processes have resident, often enough for a chart and at little cost.
#pragma once

#include <optional>

#include "core/source/events.h"

namespace prof {

/// It reads only the kernel's counters and its list of mappings. To walk the page tables would hold the processes up.
class ResidentMeter {
 public:
  bool is_due() const { return now() >= next_; }
  /// `own` is the shared memory that prof has put into them. Empty if all have ended.
  std::optional<ResidentEvent> read(std::span<const int32_t> pids, int64_t own);

 private:
  Nanoseconds start_ = now();
  Nanoseconds next_ = 0;
};

}  // namespace prof
