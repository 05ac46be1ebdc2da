// Reading stored profiles, for the commands that show or judge them.
#pragma once

#include "cli/outputs.h"

namespace prof {

/// Reads, names, merges and filters the files; "-" is standard input. Throws Error.
Profile load_profiles(const std::vector<std::string>& paths, const OutputOptions& options, Console& console);

}  // namespace prof
