// A check of the unwinder that needs no trust in CFI: the true stack is learnt by watching every instruction.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/unwind/stack_memory.h"
#include "core/unwind/walk.h"
#include "tests/support/shadow_stack.h"

namespace prof::test {

/// A program between two instructions.
struct Moment {
  const AddressSpace& space;
  const Step& step;  ///< The one just made.
  const StackMemory& stack;
  std::span<const ShadowFrame> callers;  ///< Outermost first.
};

/// Single-steps the program from its first instruction to its exit. It must have one thread, and must leave functions
/// only by returning.
void step_through(const std::string& program, const std::function<void(const Moment&)>& take);

struct StepTally {
  int64_t steps = 0;
  int64_t incomplete = 0;
  int64_t wrong = 0;    ///< Walks with a false frame, or called whole while frames are missing.
  int64_t misread = 0;  ///< Instructions that changed a register otherwise than the decoder says.
  std::string examples;
};

/// Walks at every step.
StepTally step_and_walk(const std::string& program);

}  // namespace prof::test
