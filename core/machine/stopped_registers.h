// What the tracer needs to know of the CPU that it runs on.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace prof {

/// The part of libunwind that walks this CPU's stacks.
extern const char* const kUnwindLibrary;

struct StoppedRegisters {
  std::vector<uint64_t> words;  ///< In perf_event's order.
  uint64_t stack_pointer = 0;
  bool is_32_bit = false;
  uint64_t thread_pointer = 0;
  bool is_in_system_call = false;  ///< Or just back from one.
  uint64_t program_counter = 0;
};

/// Of a thread in a ptrace stop.
std::optional<StoppedRegisters> read_stopped_registers(int32_t tid);

}  // namespace prof
