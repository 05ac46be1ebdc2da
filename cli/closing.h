// The end of a recording: writing the profile wherever it should go, and the summary.
#pragma once

#include "cli/outputs.h"

namespace prof {

/// Returns whether everything was written. If nothing could be, the profile is saved in the temporary folder.
bool deliver(const Profile& profile, Outputs& outputs, OutputFile* stats, Console& console);

}  // namespace prof
