// The true call stack of a program that is single-stepped, learnt from what each instruction does. No decoder is
// trusted. Each CPU has its own way.
#pragma once

#include <vector>

#include "core/machine/registers.h"

namespace prof::test {

struct ShadowFrame {
  uint64_t pc = 0;
  uint64_t sp = 0;  ///< Just after the call.
};

struct Step {
  int32_t pid = 0;
  Registers before;
  Registers after;
  bool entered_handler = false;
};

void follow_calls(const Step& step, std::vector<ShadowFrame>& callers);

/// Whether the instruction that ends at `pc` may be a system call.
bool follows_system_call(int32_t pid, uint64_t pc);

/// Runs one instruction, or enters the handler of `signal`.
void single_step(int32_t pid, long signal);

}  // namespace prof::test
