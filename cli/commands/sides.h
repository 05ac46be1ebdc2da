// Reading the runs of two sides, for the commands that compare them.
#pragma once

#include "cli/terminal/console.h"
#include "core/deliver/outputs.h"

namespace prof {

struct Sides {
  std::vector<std::string> before;
  std::vector<std::string> after;
  std::optional<bool> is_absolute;
  bool names_waits = false;
  bool wants_leaks = true;  ///< The second comparison of heap profiles.
};

/// Each file is one run. The first is of the value that the options choose. If they choose none, heap profiles get a
/// second, of live memory. Throws Error.
std::vector<Comparison> compare_sides(const Sides& sides, OutputPlan options, Console& console);

}  // namespace prof
