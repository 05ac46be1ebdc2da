// Choosing a profile's samples, and hiding frames in those that stay.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/transform/pattern.h"
#include "core/profile/view/view.h"

namespace prof {

struct Filters {
  // These drop samples.
  std::vector<Pattern> focus;  ///< Each must match.
  std::vector<Pattern> ignore;
  std::vector<int32_t> pids;
  std::vector<Pattern> threads;  ///< One must be found in the thread's name, or be its id.
  // These keep every total.
  std::vector<std::string> hidden_libraries;
  bool collapses_recursion = false;

  /// Warns of a filter that finds nothing to work on. Throws Error.
  void apply_to(Profile& profile, Warnings& warnings) const;
};

/// Cuts each stack where its branch of the call tree falls below the view's share, and ends it there with [other].
Profile without_small_branches(Profile profile, const View& view);

}  // namespace prof
