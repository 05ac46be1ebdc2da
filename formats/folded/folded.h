// Folded stacks: `process;outermost;...;leaf COUNT`, as flame graph tools read and write them.
#pragma once

#include "core/profile/transform/comparison.h"
#include "core/profile/view/view.h"

namespace prof {

/// Equal stacks are merged, and the lines are sorted.
void write_folded(const Profile& profile, const View& view, const ByteSink& out);
/// With two counts, before and after, as flamegraph.pl takes them.
void write_folded_comparison(const Comparison& comparison, const View& view, const ByteSink& out);

/// From UTF-8. Nothing says whether the first frame is a process, so it is read as a function. Throws Error.
Profile read_folded(std::string_view text);

}  // namespace prof
