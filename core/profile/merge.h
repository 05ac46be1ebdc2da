// Adds one profile's samples to another's.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Only the values that both have are kept. Throws Error, which speaks of `more` as "it", unless `value` is among
/// them; if that is empty, each one's default must be.
void merge(Profile& sum, Profile more, std::string_view value);

}  // namespace prof
