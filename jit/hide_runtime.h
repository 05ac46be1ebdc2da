// Reduces the stacks of managed code to the user's own functions, and the native code that they called.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// No sample is dropped, and one with no function of the user's is left as it is.
void hide_runtime(Profile& profile);

}  // namespace prof
