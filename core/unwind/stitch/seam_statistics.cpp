#include "core/unwind/stitch/seam_statistics.h"

namespace prof {
namespace {

/// This keeps the wrong joins under 1 in 1,000.
constexpr int64_t kBracketsPerOutlier = 1500;
/// Callers that change all the time make a bracket now and then by chance, but not this many without an outlier.
constexpr int64_t kFewestInFile = 16;
/// Where a file's other sites have outliers, a site with none may only have been lucky. Luck hides less than 0.4 wrong
/// joins on average, whatever their rate.
constexpr int64_t kFewestAlone = 400;
constexpr int64_t kFewestInHistory = 8;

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
  if (sites_.size() > kMostEntries) absl::erase_if(sites_, [](const auto& site) { return site.second.outliers == 0; });
  for (Counts* counts : {&files_[join.file], &sites_[{join.file, join.address}]}) {
    const auto before = counts->standing();
    change(*counts);
    if (counts->standing() != before) ++revision_;
  }
}

void SeamStatistics::add_bracket(const Join& join) {
  update(join, [](Counts& counts) { ++counts.brackets; });
  History& history = histories_.get({join.inner}, [&] { return History{join.outer}; });
  if (history.outer != join.outer && !std::exchange(history.has_varied, true)) ++revision_;
  if (++history.brackets == kFewestInHistory && at_site(join).has_changed) ++revision_;
  ++histories_[{join.file, join.address, join.outer}].brackets;
}

void SeamStatistics::add_change(const Join& join, bool ends_outlier) {
  update(join, [&](Counts& counts) {
    counts.has_changed = true;
    counts.outliers += ends_outlier ? 1 : 0;
  });
}

SeamStatistics::Counts SeamStatistics::at_site(const Join& join) const {
  return value_in(sites_, {join.file, join.address});
}

int64_t SeamStatistics::brackets_under(const Join& join, uint64_t outer) const {
  const History* history = histories_.find({join.file, join.address, outer});
  return history == nullptr ? 0 : history->brackets;
}

int64_t SeamStatistics::brackets_in_history(const Join& join) const {
  const History* history = histories_.find({join.inner});
  return history != nullptr && history->outer == join.outer && !history->has_varied ? history->brackets : 0;
}

bool SeamStatistics::has_history(const Join& join, std::optional<uint64_t> rival) const {
  const Counts site = at_site(join);
  if (!site.has_changed) return true;
  const int64_t own = brackets_under(join, join.outer);
  const int64_t others = rival ? brackets_under(join, *rival) : site.brackets - own;
  const int64_t seen = brackets_in_history(join);
  return seen >= kFewestInHistory && seen * others >= kFewestInHistory * own;
}

bool SeamStatistics::supports(const Join& join) const {
  if (join.grounds == Join::Grounds::kChain) return true;
  const Counts site = at_site(join);
  if (join.grounds == Join::Grounds::kAsleep) return site.is_steady(0);
  if (!site.is_steady(value_in(files_, join.file).is_steady(kFewestInFile) ? 0 : kFewestAlone)) return false;
  return join.grounds == Join::Grounds::kBracket || !site.has_changed || brackets_in_history(join) >= kFewestInHistory;
}

}  // namespace prof
