#include "core/record/books/recording.h"

namespace prof {

uint32_t Recording::add_frame(uint32_t parent, const RawFrame& frame, bool is_seam) {
  const uint32_t first = stacks_[parent].first_child;
  const bool is_like_first = first != StackTable::kEmpty && frames_[stacks_[first].frame] == frame;
  return stacks_.child(parent, is_like_first ? stacks_[first].frame : intern(frames_, frame_ids_, frame), is_seam);
}

uint32_t Recording::add_stack(std::span<const RawFrame> leaf_first, size_t seam) {
  if (seam != 0) previous_.clear();
  size_t depth = leaf_first.size();
  size_t shared = 0;
  for (; depth > 0 && shared < previous_.size() && previous_[shared].first == leaf_first[depth - 1]; --depth) ++shared;
  previous_.resize(shared);
  for (const RawFrame& frame : leaf_first.first(depth)) frame_ids_.prefetch(frame);
  uint32_t stack = shared == 0 ? StackTable::kEmpty : previous_.back().second;
  while (depth-- > 0) {
    stack = add_frame(stack, leaf_first[depth], seam != 0 && depth == seam);
    if (seam == 0) previous_.emplace_back(leaf_first[depth], stack);
  }
  return stack;
}

std::vector<RawFrame> Recording::frames_of(uint32_t stack) const {
  std::vector<RawFrame> frames;
  for (const uint32_t frame : stacks_.frames(stack)) frames.push_back(frames_[frame]);
  return frames;
}

uint32_t Recording::tally_of(const Key& key) {
  const auto [known, is_new] = tally_ids_.try_emplace(key);
  if (is_new) known->second = add_tally(key);
  return known->second;
}

Recording::Key Recording::adopt(const Recording& other, Key key) {
  key.stack = add_stack(other.frames_of(key.stack), other.stacks_.seam_of(key.stack));
  key.thread = add_thread(other.threads_[key.thread]);
  const uint32_t waker = key.waker == kNoIndex ? kNoIndex : other.wakers_[key.waker];
  key.waker = waker == kNoIndex ? kNoIndex : waker_at(adopt(other, waker));
  return key;
}

void Recording::add(uint32_t tally, int64_t count, int64_t weight, std::optional<Nanoseconds> time, ThreadState state) {
  tallies_[tally].count += count;
  tallies_[tally].weight += weight;
  if (!time || (count == 0 && weight == 0)) return;
  log_.add(*time, tally, count, weight, state);
  if (new_) new_->add(*time, tally, count, weight, state);
}

Recording Recording::take_new() {
  const std::optional<SampleLog> marked = std::exchange(new_, SampleLog());
  const SampleLog& log = marked ? *marked : log_;
  Recording recent;
  recent.log_.allow_step(log.step());
  absl::flat_hash_map<uint32_t, uint32_t> adopted;
  for (const SampleLog::Entry& entry : log.entries()) {
    const auto [tally, is_new] = adopted.try_emplace(entry.row);
    if (is_new) tally->second = recent.adopt(*this, entry.row);
    recent.add(tally->second, entry.count, entry.weight, entry.time, entry.state);
  }
  return recent;
}

std::vector<uint32_t> Recording::hand_on(Recording& to, const std::vector<bool>& moves, size_t most_entries) {
  std::vector<uint32_t> places(tallies_.size(), kNoIndex);
  for (uint32_t tally = 0; tally < tallies_.size(); ++tally) {
    if (!moves[tally]) continue;
    auto& [key, count, weight] = tallies_[tally];
    const auto shared = tally_ids_.find(key);
    const Key own = to.adopt(*this, key);
    places[tally] = shared != tally_ids_.end() && shared->second == tally ? to.tally_of(own) : to.add_tally(own);
    to.add(places[tally], std::exchange(count, 0), std::exchange(weight, 0), std::nullopt);
  }
  SampleLog staying(most_entries);
  for (SampleLog* log : {&staying, &to.log_}) log->allow_step(log_.step());
  for (const SampleLog::Entry& entry : log_.entries())
    moves[entry.row] ? to.log_.add(entry, places[entry.row]) : staying.add(entry, entry.row);
  log_ = std::move(staying);
  return places;
}

Cut Recording::into_cut() && {
  Cut cut{.frames = std::move(frames_)};
  cut.profile.stacks = std::move(stacks_);
  cut.profile.threads = std::move(threads_);
  cut.profile.log = std::move(log_);
  cut.profile.samples.reserve(tallies_.size());
  absl::flat_hash_map<Waker, uint32_t> known;
  for (const auto& [key, count, weight] : tallies_) {
    cut.profile.samples.push_back({key.stack, {count, weight}, key.thread, key.end, key.stitch});
    if (key.page_bits != 0) cut.profile.samples.back().values.push_back(weight << key.page_bits);
    if (key.waker == kNoIndex || wakers_[key.waker] == kNoIndex) continue;
    const Key& waker = tallies_[wakers_[key.waker]].key;
    cut.profile.samples.back().waker = intern(cut.profile.wakers, known, {waker.stack, waker.thread, waker.end});
  }
  return cut;
}

}  // namespace prof
