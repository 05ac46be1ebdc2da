// Reads a profile in any format that prof knows, which it tells by the content.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Throws Error, with a cause that speaks of the input as "it".
/// `value` chooses among the events of a file that has several.
Profile read_profile(std::string_view bytes, std::string_view value = {});

}  // namespace prof
