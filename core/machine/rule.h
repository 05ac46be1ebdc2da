// How to get from a frame to its caller, in one form whether it came from CFI or from the instructions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/machine/registers.h"

namespace prof {

inline uint64_t plus(uint64_t address, int64_t offset) { return address + static_cast<uint64_t>(offset); }

/// One DWARF operation. For a branch, `first` is the index of the operation that it goes to.
struct Operation {
  uint8_t atom = 0;
  uint64_t first = 0;
  uint64_t second = 0;
  friend bool operator==(const Operation&, const Operation&) = default;
};

using Expression = std::vector<Operation>;

struct RegisterRule {
  enum class Kind : uint8_t {
    kUndefined,  ///< reg' is lost
    kAtCfa,      ///< reg' = [CFA + offset]
    kAtAddress,  ///< reg' = [expression]
    kValue,      ///< reg' = expression
  };

  Register reg = 0;
  Kind kind = Kind::kUndefined;
  int32_t offset = 0;
  Expression expression;
  friend bool operator==(const RegisterRule&, const RegisterRule&) = default;
};

struct Rule {
  enum class Kind : uint8_t {
    kFromStackPointer,  ///< sp' = sp + cfa_offset; pc' = [sp' + return_offset]; fp' = [sp' + fp_offset] or fp
    kFromFramePointer,  ///< sp' = fp + cfa_offset; the rest as above
    kGeneral,           ///< sp' = CFA, then `registers` in full
    kOutermost,         ///< there is no caller
    kNone,              ///< nothing is known
  };
  enum class Origin : uint8_t {
    kTable,         ///< CFI, or a runtime's own table.
    kInstructions,  ///< Worked out from the code.
    kFramePointer,  ///< Assumed: good only if the stack shows that the frame is set up.
  };

  Kind kind = Kind::kGeneral;
  Origin origin = Origin::kTable;
  /// The "caller" was interrupted, so its pc is exact and not a return address.
  bool interrupts = false;
  /// The caller may be on another stack.
  bool switches_stack = false;
  /// The caller's stack pointer may be higher than the CFA, by an unknown amount.
  bool is_cfa_a_bound = false;
  Register cfa_register = 0;
  int32_t cfa_offset = 0;
  int32_t return_offset = 0;  ///< Derived from `registers`, for the first two kinds.
  int32_t fp_offset = 0;      ///< Likewise; 0 if the frame pointer is unchanged.
  Expression cfa_expression;  ///< If not empty, it replaces cfa_register + cfa_offset.
  /// An unlisted register is unchanged if calls preserve it, and lost otherwise. An unlisted return address is in the
  /// link register. The caller's pc is the return address, unless it is listed itself.
  std::vector<RegisterRule> registers;

  const RegisterRule* find(Register reg) const {
    const auto found = std::ranges::find(registers, reg, &RegisterRule::reg);
    return found == registers.end() ? nullptr : &*found;
  }
  /// Where the return address is, for the first two kinds. `base` is the value of cfa_register.
  uint64_t return_slot(uint64_t base) const { return plus(base, int64_t{cfa_offset} + return_offset); }
  friend bool operator==(const Rule&, const Rule&) = default;
};

}  // namespace prof
