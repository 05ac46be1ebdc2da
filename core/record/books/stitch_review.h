// Takes stitched callers off samples that are already recorded when later reads speak against them, and puts them back.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/record/books/recording.h"

namespace prof {

/// So the first samples are judged on as much evidence as the last. It serves one Recording.
class StitchReview {
 public:
  /// The tally for a sample that has been stitched. Those that rest on different grounds are judged apart.
  uint32_t tally_of(Recording& recording, const Recording::Key& stitched, const Join& join,
                    const SeamStatistics& statistics);
  /// A tally whose key is what `change` makes of that of `source`, and that is judged like it.
  uint32_t tally_like(Recording& recording, uint32_t source, absl::FunctionRef<Recording::Key(Recording::Key)> change,
                      const SeamStatistics& statistics);

  /// Brings every verdict up to date. Returns whether that has taken callers off any tally.
  bool revise(Recording& recording, const SeamStatistics& statistics);

  bool judges(uint32_t tally) const { return cases_.contains(tally); }
  /// Goes on with `to`, which has each of its tallies at their entry of `places`.
  void move_on(const Recording& from, Recording& to, std::span<const uint32_t> places);

 private:
  struct Case {
    Join join;
    Recording::Key stitched;
    std::optional<Recording::Key> cut;  ///< Made when it is first needed.
  };

  static void judge(Recording& recording, uint32_t tally, Case& judged, const SeamStatistics& statistics);

  absl::flat_hash_map<std::pair<Recording::Key, Join::Grounds>, uint32_t> tallies_;
  absl::flat_hash_map<uint32_t, Case> cases_;  ///< By tally.
  uint64_t revision_ = 0;
};

}  // namespace prof
