// Visits the instructions that can run after a given one.
#pragma once

#include "core/machine/architecture.h"

namespace prof {

enum class Reach : uint8_t {
  kEverything,
  kPart,  ///< Some way on could not be followed.
};

/// Shows `visit` each instruction that can run from `start` on, nearest first. A path ends where it returns false.
Reach explore(const Architecture& architecture, CodeReader code, uint64_t start,
              absl::FunctionRef<bool(uint64_t address, const Instruction&)> visit);

}  // namespace prof
