#include "core/unwind/stitch/seam_statistics.h"

namespace prof {
namespace {

/// This keeps the wrong joins under 1 in 1,000.
constexpr int64_t kBracketsPerOutlier = 1500;
/// Callers that change all the time make a bracket now and then by chance, but not this many without an outlier.
constexpr int64_t kFewestInFile = 16;
/// Where a file's other seams have outliers, a seam with none may only have been lucky. Luck hides less than 0.4 wrong
/// joins on average, whatever their rate.
constexpr int64_t kFewestAlone = 400;
constexpr int64_t kFewestForHabit = 8;
constexpr size_t kMostEntries = 100'000;

template <class Map>
typename Map::mapped_type value_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type{} : found->second;
}

}  // namespace

bool SeamStatistics::Counts::is_steady(int64_t fewest_brackets) const {
  return brackets >= std::max(fewest_brackets, outliers * kBracketsPerOutlier);
}

std::array<bool, 5> SeamStatistics::Counts::standing() const {
  return {is_steady(0), is_steady(kFewestInFile), is_steady(kFewestAlone), outliers > 0, has_changed};
}

template <class Change>
void SeamStatistics::update(const Join& join, Change change) {
  if (seams_.size() > kMostEntries) absl::erase_if(seams_, [](const auto& seam) { return seam.second.outliers == 0; });
  for (Counts* counts : {&files_[join.file], &seams_[{join.file, join.address}]}) {
    const auto before = counts->standing();
    change(*counts);
    if (counts->standing() != before) ++revision_;
  }
}

void SeamStatistics::add_bracket(const Join& join) {
  update(join, [](Counts& counts) { ++counts.brackets; });
  if (habits_.size() + chains_.size() > kMostEntries) {
    habits_.clear();
    chains_.clear();
  }
  ++chains_[{join.file, join.address, join.outer}];
  Habit& habit = habits_.try_emplace(join.inner, Habit{join.outer}).first->second;
  if (habit.outer != join.outer && !std::exchange(habit.has_varied, true)) ++revision_;
  if (++habit.brackets == kFewestForHabit && at_seam(join).has_changed) ++revision_;
}

void SeamStatistics::add_change(const Join& join, bool ends_outlier) {
  update(join, [&](Counts& counts) {
    counts.has_changed = true;
    counts.outliers += ends_outlier ? 1 : 0;
  });
}

SeamStatistics::Counts SeamStatistics::at_seam(const Join& join) const {
  return value_in(seams_, {join.file, join.address});
}

int64_t SeamStatistics::brackets_under(const Join& join, uint64_t outer) const {
  return value_in(chains_, {join.file, join.address, outer});
}

int64_t SeamStatistics::brackets_of_habit(const Join& join) const {
  const Habit habit = value_in(habits_, join.inner);
  return habit.outer == join.outer && !habit.has_varied ? habit.brackets : 0;
}

bool SeamStatistics::is_habit(const Join& join, std::optional<uint64_t> rival) const {
  const Counts seam = at_seam(join);
  if (!seam.has_changed) return true;
  const int64_t own = brackets_under(join, join.outer);
  const int64_t others = rival ? brackets_under(join, *rival) : seam.brackets - own;
  const int64_t seen = brackets_of_habit(join);
  return seen >= kFewestForHabit && seen * others >= kFewestForHabit * own;
}

bool SeamStatistics::supports(const Join& join) const {
  if (join.grounds == Join::Grounds::kChain) return true;
  const Counts seam = at_seam(join);
  if (join.grounds == Join::Grounds::kAsleep) return seam.is_steady(0);
  if (!seam.is_steady(value_in(files_, join.file).is_steady(kFewestInFile) ? 0 : kFewestAlone)) return false;
  return join.grounds == Join::Grounds::kBracket || !seam.has_changed || brackets_of_habit(join) >= kFewestForHabit;
}

}  // namespace prof
