// What one machine instruction does to the registers, the stack and the flow of control, on any CPU.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/base/byte_reader.h"
#include "core/machine/registers.h"

namespace prof {

struct Effect {
  enum class Kind : uint8_t {
    kCopy,      ///< reg = base + offset
    kLoad,      ///< reg = [base + offset]
    kStore,     ///< [base + offset] = reg
    kConstant,  ///< reg = offset
    kAdd,       ///< reg = base + operand
    kSubtract,  ///< reg = base - operand
  };

  Kind kind = Kind::kCopy;
  Register reg = 0;
  Register base = 0;
  int32_t offset = 0;
  Register operand = 0;
};

struct Instruction {
  enum class Flow : uint8_t {
    kNext,
    kPadding,       ///< Goes on, and does nothing.
    kCall,          ///< Its effects are those seen once it has returned.
    kBranch,        ///< To `target`, or on.
    kJump,          ///< To `target`.
    kStubJump,      ///< Through the pointer at `reference`: a tail call into another file.
    kComputedJump,  ///< A switch, or a tail call through a register.
    kReturn,        ///< To the return address register, as it is after the effects.
    kStop,          ///< Never goes on: a trap.
  };

  uint8_t length = 0;
  Flow flow = Flow::kNext;
  uint8_t effect_count = 0;
  RegisterSet clobbered = 0;  ///< Given values that are not followed, before the effects.
  uint64_t target = 0;        ///< Of a direct call, branch or jump; else 0.
  uint64_t reference = 0;     ///< An address that it forms or reads relative to the pc; else 0.
  std::array<Effect, 3> effects{};

  /// Whether the next instruction can follow it.
  bool goes_on() const {
    return flow == Flow::kNext || flow == Flow::kPadding || flow == Flow::kCall || flow == Flow::kBranch;
  }
  void add(const Effect& effect) { effects.at(effect_count++) = effect; }
  std::span<const Effect> each_effect() const { return std::span(effects).first(effect_count); }
  bool has(Effect::Kind kind, Register reg, Register base) const {
    return std::ranges::any_of(each_effect(), [&](const Effect& effect) {
      return effect.kind == kind && effect.reg == reg && effect.base == base;
    });
  }
  bool writes(Register reg) const {
    return (clobbered & bit(reg)) != 0 || std::ranges::any_of(each_effect(), [&](const Effect& effect) {
             return effect.reg == reg && effect.kind != Effect::Kind::kStore;
           });
  }
  /// The constant that it adds to `reg`, or 0.
  int32_t added_to(Register reg) const {
    for (const Effect& effect : each_effect()) {
      if (effect.reg == reg && effect.kind != Effect::Kind::kStore)
        return effect.kind == Effect::Kind::kCopy && effect.base == reg ? effect.offset : 0;
    }
    return 0;
  }
};

/// The code at an address: enough bytes for an instruction, or fewer where the readable code ends. The addresses are
/// in whichever space the caller works in. The bytes last until the next call.
using CodeReader = absl::FunctionRef<Bytes(uint64_t address)>;

}  // namespace prof
