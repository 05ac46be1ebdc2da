// Folded stacks: `process;outermost;...;leaf COUNT`, as flame graph tools read them.
#pragma once

#include "core/profile/profile.h"
#include "formats/view.h"

namespace prof {

/// Equal stacks are merged, and the lines are sorted.
void write_folded(const Profile& profile, const View& view, const ByteSink& out);

}  // namespace prof
