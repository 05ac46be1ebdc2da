// How much of its frame a compiled method has at an instruction that is not a safepoint.
#pragma once

#include "core/machine/architecture.h"

namespace prof::java {

struct FrameShape {
  int32_t size = 0;  ///< From the stack pointer to the caller's.
  // Each of these is otherwise in its slot at the top of the frame.
  bool is_frame_pointer_live = false;
  bool is_link_live = false;

  /// As at the first instruction.
  static FrameShape none(const Architecture& architecture) {
    return {architecture.pushed_by_call, true, architecture.has_link_register()};
  }
  friend bool operator==(const FrameShape&, const FrameShape&) = default;
};

struct ShapeSearch {
  uint64_t pc = 0;
  int32_t full_size = 0;
  uint64_t prologue_end = 0;
};

/// Follows the next few instructions, to a return or until the stack pointer has come to rest.
FrameShape shape_at(const Architecture& architecture, CodeReader code, const ShapeSearch& search);

}  // namespace prof::java
