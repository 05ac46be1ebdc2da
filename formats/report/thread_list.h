// A profile with one sample of each thread, as a list of stacks.
#pragma once

#include "core/profile/profile.h"
#include "core/profile/thread_facts.h"

namespace prof {

/// In the text, deadlocks come first, and threads that have one stack are shown together.
std::string list_threads_of(const Profile& profile, const FactsByTid& facts, bool is_json);

}  // namespace prof
