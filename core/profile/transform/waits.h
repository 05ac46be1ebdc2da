// Changes to the samples that end in [waiting], for people to read.
#pragma once

#include "core/base/error.h"
#include "core/profile/profile.h"

namespace prof {

/// Whether a stack ends in [waiting], or in the label of a waker.
bool has_waits(const Profile& profile);

/// Where the times tell, [waiting] becomes [blocked] or [waiting for a CPU]. A row that has both is split.
void tell_waits_apart(Profile& profile);

/// Does that, and then adds its call site to each such label, so that a table of leaves ranks the waits.
void name_waits(Profile& profile);

Error explain_lack_of_wakers(const RunFacts& facts);

/// Keeps only the waits, each at the stack that ended it. Throws Error if the profile does not have those.
void charge_wakers(Profile& profile);

}  // namespace prof
