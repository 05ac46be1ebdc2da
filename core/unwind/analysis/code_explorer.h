// Visits the instructions that can run after a given one.
#pragma once

#include "core/machine/architecture.h"

namespace prof {

/// Shows `visit` each instruction that can run from `start` on, nearest first. A path ends where it returns false.
/// False if some way on could not be followed.
bool explore(const Architecture& architecture, CodeReader code, uint64_t start,
             absl::FunctionRef<bool(uint64_t address, const Instruction&)> visit);

}  // namespace prof
