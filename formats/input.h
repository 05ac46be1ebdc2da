// Reads a profile in any format that prof knows, which it tells by the content.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Throws Error, with a cause that speaks of the input as "it".
Profile read_profile(std::string_view bytes);

}  // namespace prof
