// Reduces the stacks of managed code to the user's own functions, and the native code that they called.
#pragma once

#include "core/profile/profile.h"

namespace prof {

enum class FrameRole : uint8_t {
  kOther,
  kUsers,     ///< Generated from the user's code.
  kRuntime,   ///< The runtime's own native code, which is of interest where the user's code has called it.
  kPlumbing,  ///< Never of interest.
  kRemark,
};

/// `roles` is by location. No sample is dropped, and one with no function of the user's is left as it is.
void hide_runtime(Profile& profile, const std::vector<FrameRole>& roles);

}  // namespace prof
