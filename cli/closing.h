// The end of a recording: writing the profile wherever it should go, and the summary.
#pragma once

#include "cli/outputs.h"

namespace prof {

/// Returns whether everything was written. If nothing could be, the profile is saved in the temporary folder.
bool deliver(const Profile& profile, Outputs& outputs, OutputFile* stats, Console& console);
/// The same for a second profile of the run, under names with `tag` in them.
bool deliver_beside(const Profile& profile, const Outputs& outputs, const std::string& tag, Console& console);
/// Likewise, with a summary of one line.
bool deliver_snapshot(const Profile& profile, const Outputs& outputs, Console& console);

}  // namespace prof
