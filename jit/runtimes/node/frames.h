// V8's frames and registers, as a sample has them.
#pragma once

#include "core/machine/architecture.h"
#include "core/unwind/stack_memory.h"
#include "jit/runtimes/node/objects.h"

namespace prof::node {

/// The registers that V8's code keeps for one purpose.
struct V8Registers {
  Register closure = 0;  ///< At the entry of a function.
  Register bytecode = 0;
  Register bytecode_offset = 0;
  Register root = 0;
  uint64_t root_bias = 0;  ///< From the isolate.
};

V8Registers registers_on(const Architecture& architecture);

/// What a frame held at the time of a sample. Any of it may be 0, stale, or not what its name says.
struct FrameSlots {
  Nanoseconds time = 0;
  Tagged closure = 0;
  Tagged bytecode = 0;
  /// An interpreted frame has its offset in the first. Either may hold a feedback vector.
  std::array<Tagged, 2> after_bytecode{};
};

/// 0 unless the frame between `sp` and `fp` is one of JavaScript.
Tagged closure_in_frame(const StackMemory& stack, uint64_t sp, uint64_t fp);
/// Likewise, all but `time` are 0.
FrameSlots slots_in_frame(const StackMemory& stack, uint64_t sp, uint64_t fp, Nanoseconds time);

}  // namespace prof::node
