// Takes stitched callers off samples that are already recorded when later reads speak against them, and puts them back.
#pragma once

#include "core/profile/recording.h"
#include "core/unwind/stitch/seam_statistics.h"

namespace prof {

/// So the first samples are judged on as much evidence as the last. It serves one Recording.
class StitchReview {
 public:
  /// As Recording::add, for a sample that has been stitched.
  uint32_t add(Recording& recording, Recording::Tally sample, const Join& join, const SeamStatistics& statistics);
  /// The key under which `tally` was given its samples.
  Recording::Key first_key(const Recording& recording, uint32_t tally) const;
  /// `tally` has been given time under `key`, at the stack of `source`.
  void add_like(Recording& recording, uint32_t tally, const Recording::Key& key, uint32_t source,
                const SeamStatistics& statistics);

  /// Brings every verdict up to date.
  void revise(Recording& recording, const SeamStatistics& statistics);

 private:
  struct Case {
    Join join;
    Recording::Key stitched;
    std::optional<Recording::Key> cut;  ///< Made when it is first needed.
  };

  static void judge(Recording& recording, uint32_t tally, Case& judged, const SeamStatistics& statistics);

  absl::flat_hash_map<uint32_t, Case> cases_;  ///< By tally.
  uint64_t revision_ = 0;
};

}  // namespace prof
