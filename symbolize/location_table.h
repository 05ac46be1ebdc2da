// Fills a profile's tables of functions and locations without repeats.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/profile/profile.h"
#include "symbolize/naming.h"

namespace prof {

class LocationTable {
 public:
  explicit LocationTable(Profile& profile) : profile_(profile) {}

  std::vector<Line> lines_of(const SourceFrames& frames);
  /// The one location that stands for `label`.
  uint32_t label(std::string_view label);

  /// The stack in which `parent` has called `location`. GCC splits a function into a head and a .part that the head
  /// calls. Shown as two frames of one name they would look like recursion, so the head is left out.
  uint32_t call(uint32_t parent, uint32_t location);

 private:
  Profile& profile_;
  absl::flat_hash_map<std::tuple<std::string, std::string, std::string>, uint32_t> functions_;
  absl::flat_hash_map<std::string, uint32_t> labels_;
  absl::flat_hash_map<uint32_t, uint32_t> without_innermost_;
  std::vector<bool> is_part_;     ///< By function.
  std::vector<bool> is_in_part_;  ///< By location.
};

}  // namespace prof
