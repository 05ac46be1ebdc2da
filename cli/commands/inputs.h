// Reading stored profiles, for the commands that show or judge them.
#pragma once

#include "cli/terminal/console.h"
#include "core/deliver/outputs.h"
#include "formats/summary/heap_periods.h"

namespace prof {

/// Reads, names, merges and filters the files; "-" is standard input. Throws Error.
/// `only` says which names are needed, if not all that `options` ask for.
Profile load_profiles(const std::vector<std::string>& paths, const OutputPlan& options, Console& console,
                      std::optional<NamingOptions> only = std::nullopt,
                      std::optional<std::vector<SteadyGrowth>>* growth = nullptr);

}  // namespace prof
