// The last steps of a C++ or Rust exception. libgcc overwrites the registers and the return address that its own frame
// has saved with those of the catching frame, so for a while its CFI describes a call that never happened.
#pragma once

#include "core/machine/architecture.h"
#include "core/unwind/stack_memory.h"

namespace prof {

/// Whether that may have begun at `pc`, where the CFI gives `stated`.
bool is_landing(const Architecture& architecture, CodeReader code, uint64_t pc, const Rule& stated);

/// The way to the true caller, from libgcc's own note of it. The caller's other registers are lost.
Rule rule_while_landing(const Architecture& architecture, const StackMemory& memory, uint64_t sp, uint64_t cfa);

}  // namespace prof
