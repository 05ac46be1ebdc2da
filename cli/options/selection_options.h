// The options that choose running processes.
#pragma once

#include "cli/options/command_line.h"
#include "core/process/selection.h"

namespace prof {

void declare_selection(CommandLine& line, Selection& selection);
/// Throws UsageError.
void check_selection(const Selection& selection);

}  // namespace prof
