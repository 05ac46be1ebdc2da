// Where a function of which nothing else is known has its return address: in the link register, or in a frame record.
#pragma once

#include "core/machine/architecture.h"

namespace prof {

enum class LinkUse : uint8_t {
  kReturnAddress,  ///< The function has no frame yet, or none any more.
  kStale,          ///< It is left over from a call that the function has made, so the return address is on the stack.
  kUnknown,
};

/// From the code that follows `pc` alone.
LinkUse link_use_ahead(const Architecture& architecture, CodeReader code, uint64_t pc);

/// From whether the code at `link`, which follows a call, leads to `pc` without a call or a return.
LinkUse link_use_behind(const Architecture& architecture, CodeReader code, uint64_t pc, uint64_t link);

/// The step along a frame record, if a prologue that makes one lies shortly before `return_address` and leads to it.
/// Only on a CPU with a link register, whose instructions all have one size, is that cheap enough to ask of any frame.
std::optional<Rule> rule_from_prologue(const Architecture& architecture, CodeReader code, uint64_t return_address);

}  // namespace prof
