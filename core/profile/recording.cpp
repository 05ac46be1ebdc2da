#include "core/profile/recording.h"

namespace prof {

uint32_t Recording::add_thread(Thread thread) { return append(threads_, std::move(thread)); }

uint32_t Recording::child(uint32_t parent, const RawFrame& frame) {
  const auto [known_frame, new_frame] = frame_ids_.try_emplace(frame);
  if (new_frame) known_frame->second = append(frames_, frame);
  const auto [known_node, new_node] = children_.try_emplace(uint64_t{parent} << 32 | known_frame->second);
  if (new_node) known_node->second = append(nodes_, Node{parent, known_frame->second});
  return known_node->second;
}

uint32_t Recording::add_stack(std::span<const RawFrame> leaf_first) {
  auto frame = leaf_first.rbegin();
  size_t shared = 0;
  for (; frame != leaf_first.rend() && shared < previous_.size() && previous_[shared].first == *frame; ++frame)
    ++shared;
  previous_.resize(shared);
  uint32_t node = shared == 0 ? kRoot : previous_.back().second;
  for (; frame != leaf_first.rend(); ++frame) {
    node = child(node, *frame);
    previous_.emplace_back(*frame, node);
  }
  return node;
}

void Recording::add(const Key& key, int64_t count, int64_t weight) {
  const auto [known, is_new] = tally_ids_.try_emplace(key);
  if (is_new) known->second = append(tallies_, Tally{.key = key});
  Tally& tally = tallies_[known->second];
  tally.count += count;
  tally.weight += weight;
}

}  // namespace prof
