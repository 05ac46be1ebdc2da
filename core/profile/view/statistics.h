// Figures drawn from a profile: its hottest functions, and how much of it is whole and named.
#pragma once

#include <string>
#include <vector>

#include "core/profile/profile.h"

namespace prof {

struct FunctionCost {
  std::string name;
  std::string module;  ///< The base name of its binary.
  int64_t self = 0;
  int64_t total = 0;  ///< Each sample counts once, however often the function recurs in it.
};

/// Every function, by falling self cost. Without `inlines`, inlined code counts for the function that holds it.
std::vector<FunctionCost> function_costs(const Profile& profile, size_t value, bool inlines);

/// Up to `most` of those that have a cost of their own, in the default value.
std::vector<FunctionCost> hottest_functions(const Profile& profile, size_t most);

int64_t total_of(const Profile& profile, size_t value);

/// 100 × part / whole, or 0 of nothing.
double percent(int64_t part, int64_t whole);

/// Counts are of the profile's first value, which in a recording is samples.
struct Quality {
  /// Walks that ended early for one cause in one module.
  struct WalkGap {
    WalkEnd cause = WalkEnd::kWhole;
    std::string module;
    int64_t samples = 0;
  };
  /// Frames of one module that have no name.
  struct NameGap {
    std::string module;
    int64_t frames = 0;
  };

  int64_t walked = 0;  ///< Samples that have a stack: all but the lost and the unsampled.
  int64_t whole = 0;
  int64_t stitched_live = 0;
  int64_t stitched_history = 0;
  int64_t lost = 0;
  int64_t unsampled = 0;
  int64_t frames = 0;
  int64_t named_frames = 0;
  int64_t named_jit_frames = 0;
  int64_t unnamed_jit_frames = 0;
  std::vector<WalkGap> walk_gaps;  ///< Largest first.
  std::vector<NameGap> name_gaps;  ///< Largest first.
};

Quality quality_of(const Profile& profile);

}  // namespace prof
