// Leaves frames out, and so charges their cost to their callers.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/profile/profile.h"

namespace prof {

/// `is_hidden` is asked of each function at each location, inlined or not. A stack of which nothing is left is
/// [hidden]. Returns whether it has hidden any.
bool hide_frames(Profile& profile, absl::FunctionRef<bool(const Location&, const Function&)> is_hidden);

}  // namespace prof
