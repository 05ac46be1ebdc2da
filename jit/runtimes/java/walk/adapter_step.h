// The way out of the code that moves arguments between an interpreted method's places and a compiled one's.
#pragma once

#include "jit/runtimes/java/walk/step.h"

namespace prof::java {

/// An adapter ends with a jump to the callee, with the return address in its usual place and the caller's stack pointer
/// in `sender`. This works back from there to where the two are at `pc`. `range` holds the adapter.
std::optional<Step> step_out_of_adapter(const Architecture& architecture, CodeReader code, uint64_t pc,
                                        ProcessRange range, Register sender);

}  // namespace prof::java
