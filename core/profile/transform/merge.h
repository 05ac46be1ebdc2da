// Adds one profile's samples to another's.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Only the values that both have are kept. Throws Error, which speaks of `more` as "it", unless `value` is among
/// them; if that is empty, each one's default must be.
void merge(Profile& sum, Profile more, std::string_view value);

/// The part of that which concerns the runs. Only the labels that both have stay.
void merge_facts(RunFacts& sum, RunFacts more);

}  // namespace prof
