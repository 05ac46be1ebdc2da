// The DWARF expression machine, for the operations that CFI may use.
#pragma once

#include "core/machine/rule.h"
#include "core/unwind/stack_memory.h"

namespace prof {

struct Evaluation {
  std::optional<uint64_t> value;
  /// It failed on a read of memory, and not because the expression is wrong or needs a lost register.
  bool lacked_memory = false;
};

struct ExpressionInputs {
  const Registers& registers;
  const StackMemory& memory;
  std::optional<uint64_t> cfa;
  uint64_t bias = 0;  ///< For DW_OP_addr.
};

/// Ends in bounded time and space, whatever the expression.
Evaluation evaluate(const Expression& expression, const ExpressionInputs& inputs);

}  // namespace prof
