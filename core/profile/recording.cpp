#include "core/profile/recording.h"

namespace prof {

uint32_t Recording::add_thread(Thread thread) { return append(threads_, std::move(thread)); }

uint32_t Recording::child(uint32_t parent, const RawFrame& frame) {
  uint32_t& first = nodes_[parent].first_child;
  if (first != kRoot && frames_[nodes_[first].frame] == frame) return first;
  const auto [known, is_new] = frame_ids_.try_emplace(frame);
  if (is_new) known->second = append(frames_, frame);
  uint32_t& node = first == kRoot ? first : later_children_[uint64_t{parent} << 32 | known->second];
  if (node == kRoot) {
    node = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back({parent, known->second});
  }
  return node;
}

uint32_t Recording::add_stack(std::span<const RawFrame> leaf_first) {
  auto frame = leaf_first.rbegin();
  size_t shared = 0;
  for (; frame != leaf_first.rend() && shared < previous_.size() && previous_[shared].first == *frame; ++frame)
    ++shared;
  previous_.resize(shared);
  for (auto next = frame; next != leaf_first.rend(); ++next) frame_ids_.prefetch(*next);
  uint32_t node = shared == 0 ? kRoot : previous_.back().second;
  for (; frame != leaf_first.rend(); ++frame) {
    node = child(node, *frame);
    previous_.emplace_back(*frame, node);
  }
  return node;
}

Recording::Key Recording::adopt(const Recording& other, uint32_t tally) {
  Key key = other.tallies_[tally].key;
  std::vector<RawFrame> stack;
  for (uint32_t node = key.leaf; node != kRoot; node = other.nodes_[node].parent)
    stack.push_back(other.frames_[other.nodes_[node].frame]);
  key.leaf = add_stack(stack);
  return key;
}

Recording Recording::since(std::vector<Tally>& seen) const {
  Recording recent;
  recent.threads_ = threads_;
  seen.resize(tallies_.size());
  for (uint32_t index = 0; index < tallies_.size(); ++index) {
    const Tally before = std::exchange(seen[index], tallies_[index]);
    const Tally fresh{seen[index].key, seen[index].count - before.count, seen[index].weight - before.weight};
    if (fresh.count == 0 && fresh.weight == 0) continue;
    const uint32_t tally = recent.add(recent.adopt(*this, index), fresh.count, fresh.weight);
    const std::span<const Nanoseconds> times = times_of(index);
    for (const Nanoseconds time :
         times.last(std::min(times.size(), std::max<size_t>(static_cast<size_t>(fresh.count), 1))))
      recent.add_time(tally, time);
  }
  return recent;
}

void Recording::add_time(uint32_t tally, Nanoseconds time, size_t most) {
  std::vector<Nanoseconds>& times = times_[tally];
  if (times.size() < most) return times.push_back(time);
  const size_t place = absl::Hash<Nanoseconds>{}(time) % static_cast<size_t>(tallies_[tally].count);
  if (place < most) times[place] = time;
}

std::span<const Nanoseconds> Recording::times_of(uint32_t tally) const {
  const auto found = times_.find(tally);
  return found == times_.end() ? std::span<const Nanoseconds>{} : found->second;
}

uint32_t Recording::add(const Key& key, int64_t count, int64_t weight) {
  const auto [known, is_new] = tally_ids_.try_emplace(key);
  if (is_new) known->second = append(tallies_, Tally{.key = key});
  Tally& tally = tallies_[known->second];
  tally.count += count;
  tally.weight += weight;
  return known->second;
}

}  // namespace prof
