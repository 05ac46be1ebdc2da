// The lines that sum up a heap profile.
#pragma once

#include <string>
#include <vector>

#include "core/profile/profile.h"

namespace prof {

struct HeapFigure {
  std::string total;
  std::vector<std::string> sites;  ///< The largest few.
};

/// Allocated, live at the peak, live at the end, and temporary. Empty unless it is a heap profile of prof's.
std::vector<HeapFigure> heap_figures(const Profile& profile);

/// By sample, the innermost line that is the program's own. Its function is kNoIndex if the sample has no stack.
std::vector<Line> allocation_sites(const Profile& profile);

}  // namespace prof
