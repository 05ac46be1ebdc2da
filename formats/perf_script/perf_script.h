// The text that `perf script` prints, with any fields, and as it is after being pasted.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Judges by the first lines.
bool is_perf_script(std::string_view text);

/// Of several events it reads the one whose value is called `wanted`, or else time or cycles, or else the first. The
/// stacks are perf's, and are taken as they are. Throws Error.
Profile read_perf_script(std::string_view text, std::string_view wanted);

}  // namespace prof
