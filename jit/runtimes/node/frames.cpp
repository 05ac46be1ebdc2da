#include "jit/runtimes/node/frames.h"

#include <elf.h>

namespace prof::node {
namespace {

/// In words under the frame pointer.
enum FrameSlot : uint64_t { kContextOrType = 1, kClosure = 2, kBytecode = 4, kAfterBytecode = 5 };

Tagged frame_slot(const StackMemory& stack, uint64_t sp, uint64_t fp, uint64_t number) {
  return fp >= sp && fp - sp >= number * kWord ? stack.read(fp - number * kWord).value_or(0) : 0;
}

}  // namespace

V8Registers registers_on(const Architecture& architecture) {
  constexpr V8Registers kX86{.closure = 5, .bytecode = 12, .bytecode_offset = 9, .root = 13, .root_bias = 128};
  constexpr V8Registers kArm{.closure = 1, .bytecode = 20, .bytecode_offset = 19, .root = 26};
  return architecture.elf_machine == EM_AARCH64 ? kArm : kX86;
}

// Any other frame has a number for its type where this kind has its context.
Tagged closure_in_frame(const StackMemory& stack, uint64_t sp, uint64_t fp) {
  const Tagged closure = is_object(frame_slot(stack, sp, fp, kContextOrType)) ? frame_slot(stack, sp, fp, kClosure) : 0;
  return is_object(closure) ? closure : 0;
}

FrameSlots slots_in_frame(const StackMemory& stack, uint64_t sp, uint64_t fp, Nanoseconds time) {
  const Tagged closure = closure_in_frame(stack, sp, fp);
  if (closure == 0) return {time};
  const auto slot = [&](uint64_t number) { return frame_slot(stack, sp, fp, number); };
  return {time, closure, slot(kBytecode), {slot(kAfterBytecode), slot(kAfterBytecode + 1)}};
}

}  // namespace prof::node
