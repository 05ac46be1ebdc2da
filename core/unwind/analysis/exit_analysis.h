// A rule for a pc whose function's start is unknown, found by following the instructions on to a return.
#pragma once

#include <functional>

#include "core/machine/architecture.h"

namespace prof {

struct ExitSearch {
  uint64_t pc = 0;
  bool is_return_address = false;
  /// A call may never return, and then the code after it is another function's. Without calls the result is a proof.
  bool may_pass_calls = true;
  /// Generated code has subroutines of its own that call with nothing but their return address on the stack.
  bool is_generated = false;
  /// The result is then a guess, for the stack to confirm.
  bool takes_jumps_for_calls = false;
  /// Jumps through tables too, which is how an interpreter's handlers pass on to one another.
  bool may_be_handler = false;
  /// The rule that a file's CFI gives for an address that is jumped to, or null. May be empty.
  std::function<const Rule*(uint64_t address)> stated_at;
};

/// Takes the path through the fewest calls. Empty if no return is in reach.
std::optional<Rule> rule_from_exit(const Architecture& architecture, CodeReader code, const ExitSearch& search);

}  // namespace prof
