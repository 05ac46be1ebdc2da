// The two shapes that a change of frames takes.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/profile/profile.h"

namespace prof {

/// For a change that depends only on a frame and its callers. `step` gets the new table, what the callers have become
/// in it, and the frame's location, and returns what the stack up to that frame becomes.
void rewrite_frames(Profile& profile,
                    absl::FunctionRef<uint32_t(StackTable&, uint32_t parent, uint32_t location)> step);

/// For a change that needs all of a stack. `change` gets its locations, from the leaf, once for each distinct stack. It
/// may replace any, and leaves one out by making it kNoIndex.
void rewrite_stacks(Profile& profile, absl::FunctionRef<void(std::vector<uint32_t>&)> change);

}  // namespace prof
