#include "core/record/books/stitch_review.h"

namespace prof {

void StitchReview::judge(Recording& recording, uint32_t tally, Case& judged, const SeamStatistics& statistics) {
  if (statistics.supports(judged.join)) return recording.rekey(tally, judged.stitched);
  if (!judged.cut) {
    std::vector<RawFrame> frames = recording.frames_of(judged.stitched.stack);
    frames.resize(recording.stacks().seam_of(judged.stitched.stack));
    judged.cut = {recording.add_stack(frames), judged.stitched.thread, judged.join.cut, Stitch::kNone,
                  judged.stitched.waker};
  }
  recording.rekey(tally, *judged.cut);
}

uint32_t StitchReview::tally_of(Recording& recording, const Recording::Key& stitched, const Join& join,
                                const SeamStatistics& statistics) {
  const auto [known, is_new] = tallies_.try_emplace({stitched, join.grounds});
  if (is_new) known->second = recording.add_tally(stitched);
  judge(recording, known->second, cases_.try_emplace(known->second, Case{join, stitched}).first->second, statistics);
  return known->second;
}

uint32_t StitchReview::tally_like(Recording& recording, uint32_t source,
                                  absl::FunctionRef<Recording::Key(Recording::Key)> change,
                                  const SeamStatistics& statistics) {
  const auto known = cases_.find(source);
  if (known == cases_.end()) return recording.tally_of(change(recording.tallies()[source].key));
  const Case model = known->second;
  return tally_of(recording, change(model.stitched), model.join, statistics);
}

void StitchReview::move_on(const Recording& from, Recording& to, std::span<const uint32_t> places) {
  tallies_.clear();
  for (const auto& [tally, known] : std::exchange(cases_, {})) {
    const Recording::Key stitched = to.adopt(from, known.stitched);
    tallies_.try_emplace({stitched, known.join.grounds}, places[tally]);
    cases_.try_emplace(places[tally], Case{known.join, stitched});
  }
}

bool StitchReview::revise(Recording& recording, const SeamStatistics& statistics) {
  if (std::exchange(revision_, statistics.revision()) == statistics.revision()) return false;
  bool has_withdrawn = false;
  for (auto& [tally, known] : cases_) {
    const bool was_stitched = recording.tallies()[tally].key == known.stitched;
    judge(recording, tally, known, statistics);
    has_withdrawn |= was_stitched && recording.tallies()[tally].key != known.stitched;
  }
  return has_withdrawn;
}

}  // namespace prof
