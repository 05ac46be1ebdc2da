// The options that say where a profile goes and how it is shown.
#pragma once

#include "cli/options/command_line.h"
#include "core/deliver/outputs.h"

namespace prof {

/// Where the profile goes, and how it is shown there.
void declare_files(CommandLine& line, OutputPlan& plan, bool for_comparisons = false);
void declare_names(CommandLine& line, OutputPlan& plan);
/// Its value, its filters and its names.
void declare_content(CommandLine& line, OutputPlan& plan);
/// The same with a window of time, and with --pid, which while recording means to attach.
void declare_for_stored(CommandLine& line, OutputPlan& plan);

}  // namespace prof
