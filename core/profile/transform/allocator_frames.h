// Ends a heap profile's stacks at the caller of the allocation function, where that function is not one of the shim's.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Removes `operator new` and Rust's allocation functions from the leaves. With `has_insides`, the stacks were taken
/// within the allocator, whose frames go too.
void drop_allocator_frames(Profile& profile, bool has_insides = false);

}  // namespace prof
