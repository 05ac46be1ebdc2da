// How the unwinder learns what a runtime has said about its generated code.
#pragma once

#include "core/base/address.h"
#include "core/base/clock.h"
#include "core/unwind/rules/rule_set.h"

namespace prof {

/// What a runtime guarantees of the frames of all the code that it generates.
struct FrameConventions {
  /// All but stubs, prologues and epilogues has a frame record.
  bool keeps_frame_records = false;
  /// Its interpreter takes room from its caller's frame, and keeps that frame's stack pointer just under its record.
  bool saves_callers_stack_pointer = false;
  /// No stack begins in generated code.
  bool starts_in_files = false;
};

class JitUnwindInfo {
 public:
  virtual FrameConventions conventions_of(uint32_t image) const = 0;
  /// Null if no record describes the code that was at `address` at that time. Every call gets the same `rules`.
  virtual const Rule* rule_at(uint32_t image, ProcessAddress address, Nanoseconds time, RuleSet& rules) = 0;
  virtual ~JitUnwindInfo() = default;
};

}  // namespace prof
