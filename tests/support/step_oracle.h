// A check of the unwinder that needs no trust in CFI: the true stack is learnt by watching every instruction.
#pragma once

#include <cstdint>
#include <string>

namespace prof::test {

struct StepTally {
  int64_t steps = 0;
  int64_t incomplete = 0;
  int64_t wrong = 0;  ///< Walks with a false frame, or called whole while frames are missing.
  std::string examples;
};

/// Single-steps the program from its first instruction to its exit, keeps a shadow call stack, and walks at every step.
/// The program must have one thread, and must leave functions only by returning.
StepTally step_and_walk(const std::string& program);

}  // namespace prof::test
