#include "core/recorder/stitch_review.h"

namespace prof {
namespace {

Recording::Key cut_at_seam(Recording& recording, Recording::Key key, WalkEnd end) {
  std::vector<RawFrame> frames;
  for (uint32_t node = key.leaf; frames.size() < key.seam; node = recording.nodes()[node].parent)
    frames.push_back(recording.frames()[recording.nodes()[node].frame]);
  key.leaf = recording.add_stack(frames);
  key.seam = 0;
  key.end = end;
  key.stitch = Stitch::kNone;
  return key;
}

}  // namespace

void StitchReview::judge(Recording& recording, uint32_t tally, Case& judged, const SeamStatistics& statistics) {
  if (statistics.supports(judged.join)) return recording.rekey(tally, judged.stitched);
  if (!judged.cut) judged.cut = cut_at_seam(recording, judged.stitched, judged.join.cut);
  recording.rekey(tally, *judged.cut);
}

void StitchReview::add(Recording& recording, uint32_t tally, const Recording::Key& stitched, const Join& join,
                       const SeamStatistics& statistics) {
  Case& known = cases_.try_emplace(tally, Case{join, stitched}).first->second;
  known.join.grounds = std::min(known.join.grounds, join.grounds);
  judge(recording, tally, known, statistics);
}

Recording::Key StitchReview::first_key(const Recording& recording, uint32_t tally) const {
  const auto known = cases_.find(tally);
  return known == cases_.end() ? recording.tallies()[tally].key : known->second.stitched;
}

void StitchReview::add_like(Recording& recording, uint32_t tally, const Recording::Key& key, uint32_t source,
                            const SeamStatistics& statistics) {
  if (const auto known = cases_.find(source); known != cases_.end())
    add(recording, tally, key, Join(known->second.join), statistics);
}

void StitchReview::revise(Recording& recording, const SeamStatistics& statistics) {
  if (std::exchange(revision_, statistics.revision()) == statistics.revision()) return;
  for (auto& [tally, known] : cases_) judge(recording, tally, known, statistics);
}

}  // namespace prof
