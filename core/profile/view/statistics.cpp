#include "core/profile/view/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/base/text.h"
#include "core/profile/view/rows.h"

namespace prof {
namespace {

std::string_view module_of(const Profile& profile, const Location& location) {
  return location.binary == kNoIndex ? kUnknownMappingLabel : base_name(profile.path_of(location));
}

/// The module of the outermost frame that the walk reached.
std::string_view last_module(const Profile& profile, const Sample& sample) {
  std::string_view module = kUnknownMappingLabel;
  for (const uint32_t index : profile.locations_of(sample)) {
    if (!profile.is_remark(profile.locations[index])) module = module_of(profile, profile.locations[index]);
  }
  return module;
}

void count_walks(const Profile& profile, Quality& quality) {
  std::map<std::pair<WalkEnd, std::string_view>, int64_t> gaps;
  for (const Sample& sample : profile.samples) {
    const int64_t count = sample.values.front();
    if (sample.end == WalkEnd::kLost) quality.lost += count;
    if (sample.end == WalkEnd::kUnsampled) quality.unsampled += count;
    if (is_walk(sample.end)) quality.walked += count;
    if (sample.end == WalkEnd::kWhole) quality.whole += count;
    if (sample.stitch == Stitch::kLive) quality.stitched_live += count;
    if (sample.stitch == Stitch::kHistory) quality.stitched_history += count;
    if (is_incomplete(sample.end)) gaps[{sample.end, last_module(profile, sample)}] += count;
  }
  for (const auto& [where, count] : gaps) quality.walk_gaps.push_back({where.first, std::string(where.second), count});
  std::ranges::stable_sort(quality.walk_gaps, std::greater{}, &Quality::WalkGap::samples);
}

void count_names(const Profile& profile, Quality& quality) {
  const std::vector<double> amounts = profile.uses_of_locations();
  double frames = 0;
  for (const double amount : amounts) frames += std::abs(amount);
  const double divisor = std::floor(frames / 4e18) + 1;  // Only counts from other tools can be so large.
  std::vector<int64_t> uses;
  uses.reserve(amounts.size());
  for (const double amount : amounts) uses.push_back(std::llround(amount / divisor));
  std::map<std::string_view, int64_t> gaps;
  for (size_t index = 0; index < uses.size(); ++index) {
    const Location& location = profile.locations[index];
    if (uses[index] == 0 || profile.is_remark(location)) continue;
    quality.frames += uses[index];
    if (profile.path_of(location) == kJitPath) quality.named_jit_frames += uses[index];
    if (location.binary == kNoIndex && !profile.is_named(location)) quality.unnamed_jit_frames += uses[index];
    (profile.is_named(location) ? quality.named_frames : gaps[module_of(profile, location)]) += uses[index];
  }
  for (const auto& [module, count] : gaps) quality.name_gaps.push_back({std::string(module), count});
  std::ranges::stable_sort(quality.name_gaps, std::greater{}, &Quality::NameGap::frames);
}

std::vector<FunctionCost> unsorted_costs(const Profile& profile, size_t value, bool inlines) {
  const Rows rows(profile, {.inlines = inlines});
  std::vector<FunctionCost> costs;
  costs.reserve(rows.all().size());
  for (const auto& [self, total] : rows.sum([&](size_t sample) { return profile.samples[sample].values[value]; })) {
    const Rows::Row& row = rows.all()[costs.size()];
    costs.push_back({row.name, std::string(row.module), self, total});
  }
  std::erase_if(costs, [](const FunctionCost& cost) { return cost.total == 0; });
  return costs;
}

bool is_hotter(const FunctionCost& a, const FunctionCost& b) {
  return std::tie(b.self, b.total, a.name, a.module) < std::tie(a.self, a.total, b.name, b.module);
}

}  // namespace

std::vector<FunctionCost> function_costs(const Profile& profile, size_t value, bool inlines) {
  std::vector<FunctionCost> costs = unsorted_costs(profile, value, inlines);
  std::ranges::sort(costs, is_hotter);
  return costs;
}

std::vector<FunctionCost> hottest_functions(const Profile& profile, size_t most) {
  std::vector<FunctionCost> costs = unsorted_costs(profile, profile.value_index({}), true);
  std::erase_if(costs, [](const FunctionCost& cost) { return cost.self == 0; });
  std::vector<FunctionCost> hottest(std::min(costs.size(), most));
  std::ranges::partial_sort_copy(costs, hottest, is_hotter);
  return hottest;
}

int64_t total_of(const Profile& profile, size_t value) {
  int64_t total = 0;
  for (const Sample& sample : profile.samples) total += sample.values[value];
  return total;
}

double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

Quality quality_of(const Profile& profile) {
  Quality quality;
  count_walks(profile, quality);
  count_names(profile, quality);
  return quality;
}

}  // namespace prof
