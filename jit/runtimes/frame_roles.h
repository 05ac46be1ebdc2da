// Tells the user's frames from those of the runtimes that ran them.
#pragma once

#include "core/profile/transform/hide_runtime.h"

namespace prof {

/// By location.
std::vector<FrameRole> frame_roles_of(const Profile& profile);

/// For a list of the hottest functions: a copy in which an interpreter's own work is charged to the user's function
/// that it was running, and each wait to its call site. Empty if the profile has neither.
std::optional<Profile> for_ranking(const Profile& profile);

}  // namespace prof
