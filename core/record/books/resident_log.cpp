#include "core/record/books/resident_log.h"

namespace prof {

void ResidentLog::add(const ResidentEvent& reading, Nanoseconds time, int64_t live) {
  constexpr size_t kMostReadings = 2048;
  const HeapFacts::Residence seen{std::max<Nanoseconds>(time - start_, 0),
                                  live,
                                  reading.anonymous,
                                  reading.malloc_areas,
                                  reading.files,
                                  reading.shared};
  if (readings_.empty() || seen.resident() - live > widest_gap_.resident() - widest_gap_.live) widest_gap_ = seen;
  const auto keep = [&](Nanoseconds moment, int64_t bytes) {
    if (readings_.empty() || moment - readings_.back().first >= spacing_) readings_.emplace_back(moment, 0);
    readings_.back().second = std::max(readings_.back().second, bytes);
  };
  keep(seen.time, seen.resident());
  if (readings_.size() < kMostReadings) return;
  spacing_ = 2 * seen.time / static_cast<Nanoseconds>(kMostReadings) + 1;
  for (const auto& [moment, bytes] : std::exchange(readings_, {})) keep(moment, bytes);
}

// A step that has no reading keeps the one before, and those before the first have nothing.
void ResidentLog::describe(HeapFacts& facts) const {
  if (readings_.empty()) return;
  facts.widest_gap = widest_gap_;
  auto next = readings_.begin();
  for (Nanoseconds end = facts.timeline_step; facts.resident.size() < facts.timeline.size();
       end += facts.timeline_step) {
    int64_t most =
        next == readings_.begin() || (next != readings_.end() && next->first < end) ? 0 : std::prev(next)->second;
    for (; next != readings_.end() && next->first < end; ++next) most = std::max(most, next->second);
    facts.resident.push_back(most);
  }
}

}  // namespace prof
