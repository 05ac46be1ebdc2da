// Puts an interpreter's frames between the native frames of the same stack.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/unwind/walk.h"

namespace prof {

/// A *run* is the frames that one call of the interpreter's loop executes.
struct Script {
  static constexpr uint32_t kUnnamed = 0;
  static constexpr uint32_t kUnseen = UINT32_MAX;  ///< It is the interpreter's own business, and is left out.

  struct Frame {
    uint32_t managed = kUnnamed;
    bool ends_run = false;  ///< It is the outermost of its run.
    uint64_t anchor = 0;    ///< If so, and if that is known: an address in the native frame of its loop.
  };

  std::vector<Frame> frames;   ///< Leaf first.
  std::optional<WalkEnd> cut;  ///< If it has more callers than these, why they are missing.
  bool is_surely_the_threads = true;
};

enum class LoopPart : uint8_t {
  kNone,
  kLoop,        ///< There is one for each run.
  kCore,        ///< The loop calls it to do its work, so the run goes inside it.
  kStandIn,     ///< Generated code that stands for frames of the run beside it, which take its place.
  kStandInLoop  ///< Both of those: generated code that the loop has jumped to.
};

struct LoopFrame {
  LoopPart part = LoopPart::kNone;
  ProcessAddress start;  ///< Of its function, if that is in a file.
};

/// Each run goes just inside its loop, which is moved to its start: what has been inlined where it stands is called by
/// the run, and not the other way round. Where the walk is incomplete, the runs beyond its end follow an unnamed frame.
/// Where the script is cut, so is the walk.
void weave_script(const Script& script, absl::FunctionRef<LoopFrame(const Frame&)> loop_of, Walk& walk);

}  // namespace prof
