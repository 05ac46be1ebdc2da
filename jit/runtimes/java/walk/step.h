// A way from one of the JVM's frames to its caller, which can be tried on a sample before it becomes a rule.
#pragma once

#include "core/unwind/stack_memory.h"
#include "jit/runtimes/java/walk/frame_shape.h"

namespace prof::java {

/// base + offset, or the word at that address.
struct Operand {
  Register base = 0;
  int32_t offset = 0;
  bool is_loaded = false;

  std::optional<uint64_t> value(const Registers& registers, const StackMemory& stack) const;
  friend bool operator==(const Operand&, const Operand&) = default;
};

/// The caller's registers. Java code preserves no others.
struct Step {
  Operand pc;
  Operand sp;  ///< Never loaded.
  Operand fp;

  static Step by_shape(const Architecture& architecture, const FrameShape& shape);
  /// sp' = fp + `height`; pc' = [fp + 8]; fp' = [fp].
  static Step by_record(const Architecture& architecture, int32_t height = 16);

  Rule as_rule(const Architecture& architecture) const;

  friend bool operator==(const Step&, const Step&) = default;
  template <class H>
  friend H AbslHashValue(H hash, const Step& step) {
    return H::combine(std::move(hash), step.pc.base, step.pc.offset, step.sp.base, step.sp.offset, step.fp.offset);
  }
};

}  // namespace prof::java
