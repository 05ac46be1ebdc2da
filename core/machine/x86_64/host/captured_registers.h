// The registers that the shim sends with a stack.
#pragma once

#include <array>
#include <cstdint>

namespace prof::shim {

/// In perf_event's order. Only those that calls preserve are filled in.
struct CapturedRegisters {
  std::array<uint64_t, 17> words{};

  uint64_t stack_pointer() const { return words[7]; }

  /// They describe the frame that this is inlined into, so the stack is to be copied before that returns.
  [[gnu::always_inline]] void capture() {
    asm volatile(
        "mov %%rbx, 8(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0); lea 0(%%rip), %%rax; mov %%rax, 64(%0);"
        "mov %%r12, 104(%0); mov %%r13, 112(%0); mov %%r14, 120(%0); mov %%r15, 128(%0)"
        :
        : "D"(words.data())
        : "rax", "memory");
  }
};

}  // namespace prof::shim
