// The end of a recording, or of one of its periods: writing the profile wherever it should go, and the summary.
#pragma once

#include "cli/options/output_options.h"

namespace prof {

/// If nothing could be written, the profile is saved in the temporary folder. Failures are reported.
Outputs::Outcome deliver(const Profile& profile, Outputs& outputs, OutputFile* stats, Console& console);
/// The same for a second profile of the run, under names with `tag` in them. Returns whether everything was written.
bool deliver_beside(const Profile& profile, const Outputs& outputs, const std::string& tag, Console& console);
/// Likewise, with a summary of one line.
bool deliver_snapshot(const Profile& profile, const Outputs& outputs, Console& console);

/// Saves a profile whose outputs have all failed in the temporary folder, and adds where to the last failure.
void rescue(const Profile& profile, Outputs::Outcome& outcome);
/// Writes the statistics, and a summary of one line. Returns whether nothing has failed.
bool announce_period(const Profile& profile, Outputs::Outcome outcome, OutputFile* stats, Console& console);

}  // namespace prof
