// What prof says as a recording's profiles are written, and as others are.
#pragma once

#include "cli/terminal/console.h"
#include "core/deliver/outputs.h"
#include "core/profile/cut.h"

namespace prof {

/// The summary of a profile that no later one will replace, and what has failed. One of a series gets a single line.
void summarise(Occasion occasion, const Profile& profile, const Outputs::Outcome& outcome, bool is_of_series,
               Console& console);

/// Says what was written and what was not. Returns whether all was.
bool announce(const Outputs::Outcome& outcome, Console& console);

}  // namespace prof
