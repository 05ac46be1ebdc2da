// A frame's registers, by DWARF number.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace prof {

using Register = uint8_t;
using RegisterSet = uint64_t;

/// The general registers, stack pointer and pc of every supported CPU have numbers below this.
constexpr Register kRegisterCount = 33;

constexpr RegisterSet bit(Register reg) { return RegisterSet{1} << reg; }

class Registers {
 public:
  std::optional<uint64_t> get(uint64_t reg) const {
    if (reg >= kRegisterCount || (known_ >> reg & 1) == 0) return std::nullopt;
    return values_[reg];
  }

  void set(Register reg, std::optional<uint64_t> value) {
    values_[reg] = value.value_or(0);
    known_ = value ? known_ | bit(reg) : known_ & ~bit(reg);
  }

  void keep_only(RegisterSet kept) { known_ &= kept; }

 private:
  std::array<uint64_t, kRegisterCount> values_{};
  RegisterSet known_ = 0;
};

}  // namespace prof
