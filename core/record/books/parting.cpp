#include "core/record/books/parting.h"

namespace prof {

std::vector<bool> Parting::choose(const Recording& recording, absl::FunctionRef<bool(uint32_t)> may_change) {
  const std::vector<Recording::Tally>& tallies = recording.tallies();
  if (tallies.size() < next_look_) return {};
  // The lowest bit of a stack's hash says whether it has such code.
  std::vector<uint32_t> of_frames;
  of_frames.reserve(recording.frames().size());
  for (const RawFrame& frame : recording.frames())
    of_frames.push_back(static_cast<uint32_t>(absl::HashOf(frame) << 1) |
                        uint32_t{frame.kind == RawFrame::Kind::kAnonymous});
  const std::vector<uint32_t> of_stacks = recording.stacks().fold(uint32_t{0}, [&](uint32_t parent, uint32_t frame) {
    return static_cast<uint32_t>(absl::HashOf(uint64_t{parent} << 32 | of_frames[frame]) << 1) |
           ((parent | of_frames[frame]) & 1);
  });
  std::vector<bool> stays;
  std::vector<uint32_t> fresh;
  for (const Recording::Tally& tally : tallies) {
    const uint32_t stack = of_stacks[tally.key.stack];
    stays.push_back((stack & 1) != 0 || may_change(static_cast<uint32_t>(stays.size())));
    const auto hash = static_cast<uint32_t>(absl::HashOf(stack, recording.threads()[tally.key.thread].tid));
    if (!stays.back() && !gone_.contains(hash)) fresh.push_back(hash);
  }
  const bool is_worth_it = 2 * fresh.size() > tallies.size();
  next_look_ = is_worth_it ? kFewestTallies : tallies.size() + tallies.size() / 4;
  if (!is_worth_it) return {};
  gone_.insert(fresh.begin(), fresh.end());
  return stays;
}

size_t Parting::room_for_times(size_t rows) const {
  return std::max(4 * rows, SampleLog::kMostEntries - std::min(entries_, SampleLog::kMostEntries));
}

}  // namespace prof
