// What the code around a pc shows of its frame, where no way to a return can be found.
#pragma once

#include "core/unwind/analysis/exit_analysis.h"
#include "core/unwind/rules/rule_set.h"

namespace prof {

struct FrameEvidence {
  const Rule* at_jump = nullptr;  ///< The step, if a jump ahead is what it looks like: a tail call.
  bool is_readable = false;
  bool has_prologue = false;  ///< One that makes a frame record leads here.
  /// The code ahead reaches for slots under the frame pointer. A helper with no frame may do so too, for its caller's.
  bool uses_frame_pointer = false;
  bool has_computed_jump = false;
};

FrameEvidence examine_frame(const Architecture& architecture, CodeReader code, ExitSearch search, RuleSet& rules);

/// The step along a frame record, if a prologue that makes one lies shortly before `return_address` and leads to it.
/// Only on a CPU with a link register, whose instructions all have one size, is that cheap enough to ask of any frame.
std::optional<Rule> rule_from_prologue(const Architecture& architecture, CodeReader code, uint64_t return_address);

}  // namespace prof
