// Registers and stack slots as offsets from unknown values: enough to follow a frame through code without running it.
#pragma once

#include <optional>
#include <vector>

#include "core/machine/architecture.h"

namespace prof {

/// symbol + offset. Symbol r, for a register number r, is what that register held at the start.
struct SymbolicValue {
  static constexpr uint32_t kZero = kRegisterCount;

  uint32_t symbol = 0;
  int32_t offset = 0;

  /// Whether it stands for different values that have met where paths join.
  bool is_merged() const { return symbol >= 128 && symbol % 128 >= 64; }

  /// Offsets wrap, as the machine's would.
  friend SymbolicValue operator+(SymbolicValue value, int64_t bytes) {
    return {value.symbol, static_cast<int32_t>(value.offset + bytes)};
  }
  friend bool operator==(const SymbolicValue&, const SymbolicValue&) = default;
};

class SymbolicState {
 public:
  struct Slot {
    SymbolicValue address;
    SymbolicValue value;
    bool was_stored = false;  ///< Otherwise `value` stands for what the slot held at the start.
    friend bool operator==(const Slot&, const Slot&) = default;
  };

  explicit SymbolicState(const Architecture& architecture);

  /// `place` numbers the instruction; the values that it makes up are named after it.
  void apply(const Instruction& instruction, uint32_t place);
  void store(SymbolicValue address, SymbolicValue value);
  /// Keeps what also holds in `other`. Returns whether anything was given up.
  bool merge(const SymbolicState& other, uint32_t place);

  SymbolicValue operator[](Register reg) const { return registers_[reg]; }
  SymbolicValue stack_pointer() const { return registers_[architecture_->stack_pointer]; }
  const std::vector<Slot>& slots() const { return slots_; }

 private:
  bool is_on_stack(SymbolicValue address) const;
  SymbolicValue load(SymbolicValue address, SymbolicValue fresh);

  const Architecture* architecture_;
  std::array<SymbolicValue, kRegisterCount> registers_;
  std::vector<Slot> slots_;
};

}  // namespace prof
