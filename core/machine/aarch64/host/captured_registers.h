// The registers that the shim sends with a stack.
#pragma once

#include <array>
#include <cstdint>

namespace prof::shim {

/// In perf_event's order. Only those that calls preserve, and the link register, are filled in.
struct CapturedRegisters {
  std::array<uint64_t, 33> words{};

  uint64_t stack_pointer() const { return words[31]; }

  /// They describe the frame that this is inlined into, so the stack is to be copied before that returns.
  [[gnu::always_inline]] void capture() {
    asm volatile(
        "stp x19, x20, [%0, #152]; stp x21, x22, [%0, #168]; stp x23, x24, [%0, #184]; stp x25, x26, [%0, #200];"
        "stp x27, x28, [%0, #216]; stp x29, x30, [%0, #232]; mov x16, sp; adr x17, .; stp x16, x17, [%0, #248]"
        :
        : "r"(words.data())
        : "x16", "x17", "memory");
  }
};

}  // namespace prof::shim
