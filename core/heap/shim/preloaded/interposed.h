// The functions of libc that the shim stands in for.
#pragma once

namespace prof::shim {

/// Finds the definitions that come after the shim's. Call it while there is one thread.
void find_next_definitions();

/// malloc normally ends in a jump to the real one. From now on it stays on the stack, and notices a hook within.
void expect_nested_hooks();

}  // namespace prof::shim
