#include "core/record/stitch_review.h"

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
  key.grounds = 0;
  return key;
}

}  // namespace

void StitchReview::judge(Recording& recording, uint32_t tally, Case& judged, const SeamStatistics& statistics) {
  if (statistics.supports(judged.join)) return recording.rekey(tally, judged.stitched);
  if (!judged.cut) judged.cut = cut_at_seam(recording, judged.stitched, judged.join.cut);
  recording.rekey(tally, *judged.cut);
}

uint32_t StitchReview::add(Recording& recording, Recording::Tally sample, const Join& join,
                           const SeamStatistics& statistics) {
  sample.key.grounds = static_cast<uint8_t>(join.grounds);
  const uint32_t tally = recording.add(sample.key, sample.count, sample.weight);
  judge(recording, tally, cases_.try_emplace(tally, Case{join, sample.key}).first->second, statistics);
  return tally;
}

Recording::Key StitchReview::first_key(const Recording& recording, uint32_t tally) const {
  const auto known = cases_.find(tally);
  return known == cases_.end() ? recording.tallies()[tally].key : known->second.stitched;
}

void StitchReview::add_like(Recording& recording, uint32_t tally, const Recording::Key& key, uint32_t source,
                            const SeamStatistics& statistics) {
  if (const auto known = cases_.find(source); known != cases_.end())
    judge(recording, tally, cases_.try_emplace(tally, Case{known->second.join, key}).first->second, statistics);
}

void StitchReview::revise(Recording& recording, const SeamStatistics& statistics) {
  if (std::exchange(revision_, statistics.revision()) == statistics.revision()) return;
  for (auto& [tally, known] : cases_) judge(recording, tally, known, statistics);
}

}  // namespace prof
