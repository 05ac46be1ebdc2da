// The seam through which the unwinder learns what a runtime has said about its generated code.
#pragma once

#include "core/base/address.h"
#include "core/base/clock.h"
#include "core/unwind/rule.h"

namespace prof {

class JitUnwindInfo {
 public:
  /// Null if no record describes the code that was at `address` at that time. Every call gets the same `rules`.
  virtual const Rule* rule_at(uint32_t image, ProcessAddress address, Nanoseconds time, RuleSet& rules) = 0;
  virtual ~JitUnwindInfo() = default;
};

}  // namespace prof
