#include "core/profile/statistics.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <tuple>

#include "core/base/text.h"

namespace prof {
namespace {

std::string_view module_of(const Profile& profile, const Location& location) {
  return location.binary == kNoIndex ? kUnknownMappingLabel : base_name(profile.path_of(location));
}

/// The module of the outermost frame that the walk reached.
std::string_view last_module(const Profile& profile, const Sample& sample) {
  for (const uint32_t index : sample.locations | std::views::reverse) {
    const Location& location = profile.locations[index];
    if (!profile.is_remark(location)) return module_of(profile, location);
  }
  return kUnknownMappingLabel;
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
  std::vector<int64_t> uses(profile.locations.size());
  for (const Sample& sample : profile.samples) {
    for (const uint32_t index : sample.locations) uses[index] += sample.values.front();
  }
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

}  // namespace

std::vector<FunctionCost> function_costs(const Profile& profile, size_t value, bool inlines) {
  std::vector<FunctionCost> costs;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, uint32_t> rows;
  // The rows of location i, innermost first, are row_list[first_row[i], first_row[i + 1]).
  std::vector<uint32_t> row_list;
  std::vector<size_t> first_row;
  for (const Location& location : profile.locations) {
    first_row.push_back(row_list.size());
    const std::string_view module = base_name(profile.path_of(location));
    for (const Line& line : std::span(location.lines).last(inlines ? location.lines.size() : 1)) {
      const std::string& name = profile.functions[line.function].name;
      const auto [row, is_new] = rows.try_emplace({name, module});
      if (is_new) row->second = append(costs, FunctionCost{.name = name, .module = std::string(module)});
      row_list.push_back(row->second);
    }
  }
  first_row.push_back(row_list.size());

  std::vector<const Sample*> counted_for(costs.size());
  for (const Sample& sample : profile.samples) {
    if (sample.locations.empty()) continue;
    costs[row_list[first_row[sample.locations.front()]]].self += sample.values[value];
    for (const uint32_t location : sample.locations) {
      for (size_t i = first_row[location]; i < first_row[location + 1]; ++i) {
        const uint32_t row = row_list[i];
        if (std::exchange(counted_for[row], &sample) != &sample) costs[row].total += sample.values[value];
      }
    }
  }
  std::erase_if(costs, [](const FunctionCost& cost) { return cost.total == 0; });
  std::ranges::sort(costs, [](const FunctionCost& a, const FunctionCost& b) {
    return std::tie(b.self, b.total, a.name, a.module) < std::tie(a.self, a.total, b.name, b.module);
  });
  return costs;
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
