// Tells the user's frames from those of the runtimes that ran them.
#pragma once

#include "core/profile/transform/hide_runtime.h"

namespace prof {

/// By location.
std::vector<FrameRole> frame_roles_of(const Profile& profile);

}  // namespace prof
