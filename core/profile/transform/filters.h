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
  std::vector<Pattern> threads;                    ///< One must be found in the thread's name, or be its id.
  std::vector<Pattern> during;                     ///< One must be found in the name of a span around the sample.
  std::multimap<std::string, std::string> labels;  ///< For each key, the sample must have one of its values.
  bool charges_wakers = false;                     ///< For the waits that those leave.
  // These keep every total.
  std::vector<std::string> hidden_libraries;
  std::vector<Pattern> hidden;
  bool hides_standard_library = false;
  bool collapses_recursion = false;

  bool is_empty() const {
    return focus.empty() && ignore.empty() && pids.empty() && threads.empty() && during.empty() && labels.empty() &&
           !charges_wakers && hidden_libraries.empty() && hidden.empty() && !hides_standard_library &&
           !collapses_recursion;
  }
  /// Warns of a filter that finds nothing to work on. Throws Error.
  void apply_to(Profile& profile, Warnings& warnings) const { apply_to(profile, warnings, warnings); }
  /// The warnings of a function or a library that the profile lacks go to `absences`.
  void apply_to(Profile& profile, Warnings& warnings, Warnings& absences) const;
};

/// Cuts each stack where its branch of the call tree falls below the view's share, and ends it there with [other].
Profile without_small_branches(Profile profile, const View& view);

}  // namespace prof
