#include "jit/runtimes/node/collections.h"

namespace prof::node {

constexpr int kCountShift = 32;

std::optional<Collections::State> Collections::state_of(Tagged descriptors) const {
  constexpr uint64_t kCountsAndStamp = 8;
  const uint64_t stamp = objects_.field(descriptors, kCountsAndStamp);
  // The array with no descriptors is in read-only memory, and is never stamped.
  if (!objects_.is(descriptors, objects_.layout().types.descriptors) || static_cast<uint16_t>(stamp) == 0)
    return std::nullopt;
  const uint64_t page = descriptors - descriptors % kHeapPageSize;
  return State{stamp, {objects_.memory().word(page), objects_.memory().word(page + kWord)}};
}

void Collections::look() {
  // Four collections in a row leave the same stamp. So two are taken to foretell more, and a long gap to hide some.
  constexpr Nanoseconds kFrequent = 150 * kMillisecond;
  constexpr Nanoseconds kAftermath = 500 * kMillisecond;
  constexpr Nanoseconds kLongestGap = 200 * kMillisecond;
  constexpr Nanoseconds kFourCollections = 10 * kMillisecond;
  constexpr uint64_t kCountMask = 3;
  const Nanoseconds epoch = objects_.memory().epoch();
  bool has_changed = false;
  bool is_repeated = false;
  for (Witness& witness : witnesses_) {
    const State state = state_of(witness.descriptors).value_or(State{});
    const uint64_t before = witness.state.stamp >> kCountShift;  // 0 if it has never been marked.
    const uint64_t count = ((state.stamp >> kCountShift) - before) & kCountMask;
    if (state.stamp != 0 && count > 0) {
      is_repeated |= epoch - witness.stamped < kFrequent || (count > 1 && before != 0) || are_frequent();
      witness.stamped = epoch;
    }
    has_changed |= std::exchange(witness.state, state) != state;
  }
  if (objects_.memory().is_gone()) return;
  std::erase_if(witnesses_, [](const Witness& witness) { return witness.state.stamp == 0; });
  if (is_repeated) frequent_until_ = epoch + kAftermath;
  if (has_changed) signs_ = {epoch, signs_[0], signs_[1]};
  if (has_changed) calm_since_ = std::max(epoch, frequent_until_);
  const Nanoseconds longest_gap = signs_.front() == looked_ ? kFourCollections : kLongestGap;
  if (epoch - std::exchange(looked_, epoch) > longest_gap) watched_since_ = epoch;
  watched_since_ = std::max(watched_since_, calm_since_);
  last_closure_ = 0;
}

bool Collections::watch_heap_of(Tagged closure) {
  constexpr uint64_t kMapDescriptors = 40;
  constexpr uint32_t kFunctionTypes = 15;
  constexpr size_t kMostWitnesses = 128;
  if (closure == last_closure_) return true;
  if (objects_.type_of(closure).value_or(0) - objects_.layout().types.first_function >= kFunctionTypes) return false;
  const Tagged descriptors = objects_.field(objects_.field(closure, 0), kMapDescriptors);
  if (std::ranges::count(witnesses_, descriptors, &Witness::descriptors) == 0) {
    const std::optional<State> state = state_of(descriptors);
    if (!state) return false;
    // There has been a collection, and nothing tells when.
    if (witnesses_.empty() && state->stamp >> kCountShift != 0)
      calm_since_ = std::max(calm_since_, objects_.memory().epoch());
    if (witnesses_.size() == kMostWitnesses) witnesses_.clear();
    witnesses_.push_back({descriptors, *state});
    watched_since_ = std::max(watched_since_, objects_.memory().epoch());
  }
  last_closure_ = closure;
  return true;
}

}  // namespace prof::node
