// One sample's stack as it is booked: addresses that hold in any process, and how the walk to them went.
#pragma once

#include "core/profile/cut.h"
#include "core/unwind/stitch/seam_statistics.h"

namespace prof {

struct RawStack {
  std::vector<RawFrame> frames;  ///< Leaf first.
  WalkEnd end = WalkEnd::kWhole;
  bool has_generated_code = false;
  // If it is stitched.
  Stitch stitch = Stitch::kNone;
  size_t seam = 0;
  std::optional<Join> join;
};

}  // namespace prof
