// Frames that have no stack bytes, only the addresses that the kernel found by following the frame pointer. Where a
// function does not keep one, those skip callers or are not callers at all.
#pragma once

#include "core/unwind/rules/code_rules.h"

namespace prof {

/// Adds as many of `addresses` as are proved, and sets the walk's end. If `out` has no frames, the first one is a pc.
void append_chain(CodeRules& code, const WalkTarget& target, Bytes addresses, Walk& out);

}  // namespace prof
