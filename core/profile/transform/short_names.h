// The one short spelling that every output for people gives a function.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// From today's names to the short ones, where those differ. Two functions get the same only if they are one function
/// that was spelt in two ways.
using Spellings = absl::flat_hash_map<std::string, std::string>;

Spellings spellings_of(const Profile& profile);
/// The same for one name of the profile, at far less cost.
std::string short_name_in(const Profile& profile, std::string_view name);

/// Returns what it has changed.
Spellings shorten_names(Profile& profile);

}  // namespace prof
