// The few lines that close a recording.
#pragma once

#include "core/profile/view/statistics.h"

namespace prof {

/// Time, samples, and the shares that are whole, named and lost.
std::string headline(const Profile& profile, const Quality& quality);

/// One line for each gap above half a percent, with its cause and fix, and for whatever else would mislead.
std::vector<std::string> remarks(const Profile& profile, const Quality& quality);

/// The command, or else the processes or the file.
std::string title_of(const Profile& profile);
/// All there is to say of a stored profile from any source. Never empty.
std::vector<std::string> summary_lines(const Profile& profile, std::string_view value = {});

}  // namespace prof
