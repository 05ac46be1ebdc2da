#include "formats/summary/heap_periods.h"

#include <algorithm>

#include "core/profile/view/statistics.h"
#include "formats/summary/heap_summary.h"

namespace prof {
namespace {

bool has_value(const Profile& profile, std::string_view name) {
  return std::ranges::count(profile.value_types, name, &ValueType::name) > 0;
}

/// Moves the values whose names start with `prefix` into a copy that has no others.
Profile take_values(Profile& profile, std::string_view prefix) {
  Profile taken = profile;
  taken.duration = 0;
  for (size_t value = 0; value < profile.value_types.size(); ++value) {
    for (Sample& sample : (profile.value_types[value].name.starts_with(prefix) ? profile : taken).samples)
      sample.values[value] = 0;
  }
  return taken;
}

// A site's working set comes and goes, and a leak raises the floor under it. So the periods are put into a few
// stretches, and the lowest of each is compared. Where there are enough, one may stand still, as between two rare
// samples.
bool grows_steadily(std::span<const int64_t> levels, int64_t interval) {
  constexpr size_t kMostStretches = 6;
  constexpr int64_t kFewestSamples = 3;
  const size_t count = std::min(levels.size(), kMostStretches);
  std::vector<int64_t> floors(count, INT64_MAX);
  for (size_t index = 0; index < levels.size(); ++index) {
    int64_t& floor = floors[index * count / levels.size()];
    floor = std::min(floor, levels[index]);
  }
  size_t rises = 0;
  for (size_t index = 1; index < count; ++index) rises += size_t{floors[index] > floors[index - 1]};
  return std::ranges::is_sorted(floors) && rises >= std::min(count - 1, kMostStretches - 2) &&
         (floors.back() - floors.front()) / kFewestSamples >= interval;
}

}  // namespace

void HeapPeriods::note_sites(Profile live, Period& period) {
  filter_(live);
  const size_t value = live.value_index("inuse_space");
  const std::vector<Line> sites = allocation_sites(live);
  for (size_t index = 0; index < sites.size(); ++index) {
    if (sites[index].function == kNoIndex || live.samples[index].values[value] <= 0) continue;
    const Function& function = live.functions[sites[index].function];
    period.live[intern(sites_, site_ids_, {function.name, function.file, sites[index].number})] +=
        live.samples[index].values[value];
  }
}

void HeapPeriods::take_levels(Profile& profile) {
  if (!profile.facts.heap || profile.facts.heap->period <= 0 || !has_value(profile, "inuse_space") ||
      !has_value(profile, "peak_space"))
    return;
  Series& series = series_[profile.facts.pids];
  series.interval = profile.facts.heap->interval;
  const Nanoseconds end = profile.start_time / 2 + profile.duration / 2;  // Halves, so that no file can overflow it.
  Profile live = take_values(profile, "inuse_");
  // A program that exits may first have freed what had grown.
  if (!profile.facts.exit_status) note_sites(live, series.periods[end] = {profile.facts.heap->period});
  if (end >= series.latest_end) {
    series.latest_end = end;
    series.latest = std::move(live);
  }
  Profile peak = take_values(profile, "peak_");
  if (const int64_t total = total_of(peak, peak.value_index("peak_space")); total > series.highest_peak) {
    series.highest_peak = total;
    series.highest = std::move(peak);
  }
}

std::vector<Profile> HeapPeriods::levels() {
  std::vector<Profile> profiles;
  for (auto& [pids, series] : series_) {
    profiles.push_back(std::move(series.latest));
    if (series.highest_peak >= 0) profiles.push_back(std::move(series.highest));
  }
  return profiles;
}

std::optional<std::vector<SteadyGrowth>> HeapPeriods::growth() const {
  std::optional<std::map<uint32_t, SteadyGrowth>> by_site;
  for (const auto& [pids, series] : series_) {
    // A prof that was started again knows nothing of the earlier blocks.
    std::vector<std::pair<Nanoseconds, const Period*>> run;
    for (const auto& [end, period] : series.periods) {
      if (!run.empty() && period.number <= run.back().second->number) run.clear();
      run.emplace_back(end, &period);
    }
    if (run.size() < kFewest) continue;
    if (!by_site) by_site.emplace();
    const double seconds = 2 * (to_seconds(run.back().first) - to_seconds(run.front().first));
    for (const auto& [site, last] : run.back().second->live) {
      std::vector<int64_t> levels;
      levels.reserve(run.size());
      for (const auto& [end, period] : run) levels.push_back(period->live.contains(site) ? period->live.at(site) : 0);
      if (!grows_steadily(levels, series.interval)) continue;
      const auto& [function, file, line] = sites_[site];
      const SteadyGrowth sum = (*by_site)[site];
      const auto add = [](int64_t part, double more) { return rounded(static_cast<double>(part) + more); };
      (*by_site)[site] = {function,
                          file,
                          line,
                          add(sum.first, static_cast<double>(levels.front())),
                          add(sum.last, static_cast<double>(last)),
                          add(sum.per_second, static_cast<double>(last - levels.front()) / std::max(seconds, 1e-3))};
    }
  }
  if (!by_site) return std::nullopt;
  std::vector<SteadyGrowth> ranked;
  for (auto& [site, growth] : *by_site) ranked.push_back(std::move(growth));
  std::ranges::stable_sort(ranked, std::greater{}, &SteadyGrowth::per_second);
  return ranked;
}

}  // namespace prof
