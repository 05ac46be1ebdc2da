// A profile with one sample of each thread, as a list of stacks.
#pragma once

#include <map>

#include "core/profile/profile.h"

namespace prof {

/// `states` has each thread's letter, as `ps` shows it.
std::string list_threads_of(const Profile& profile, const std::map<int32_t, char>& states, bool is_json);

}  // namespace prof
