#include "formats/summary/heap_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/base/text.h"
#include "core/profile/circumstances.h"
#include "core/profile/transform/short_names.h"
#include "core/profile/view/display_text.h"

namespace prof {
namespace {

/// Containers and wrappers, which allocate for everyone.
bool is_library(std::string_view name) {
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "__rust", "strdup", "strndup", "xmalloc", "xcalloc",
       "xrealloc", "xstrdup", "g_malloc", "malloc", "calloc", "realloc", "operator new"});
  if (name.starts_with('<')) name.remove_prefix(1);
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); }) ||
         name.find(" as alloc::") != std::string_view::npos || name.find(" as core::alloc::") != std::string_view::npos;
}

/// The innermost function that is the program's own, or failing that the leaf.
Line site_of(const Profile& profile, const Sample& sample, const std::vector<bool>& is_skipped) {
  for (const uint32_t location : profile.locations_of(sample)) {
    for (const Line& line : profile.locations[location].lines) {
      if (!is_skipped[line.function]) return line;
    }
  }
  return profile.locations[profile.stacks[sample.stack].frame].lines.front();
}

/// A number of objects that is estimated from samples.
struct Estimate {
  int64_t value = 0;
  double variance = 0;

  /// An object that stands for w of its kind was sampled with the chance 1/w.
  void add(const Profile& profile, const Sample& sample, size_t index) {
    const auto get = [&](std::string_view name) {
      return static_cast<double>(sample.values[profile.value_index(name)]);
    };
    value += sample.values[index];
    if (profile.value_types[index].unit != "count" || get("samples") <= 0) return;
    variance += std::max(0.0, static_cast<double>(sample.values[index]) * (get("alloc_objects") / get("samples") - 1));
  }

  /// With no more digits than it has.
  std::string text() const {
    if (variance < 1) return with_separators(value);
    const double step =
        std::pow(10, std::floor(std::log10(std::min(std::sqrt(variance), std::abs(static_cast<double>(value)) + 1))));
    return with_separators(rounded(std::round(static_cast<double>(value) / step) * step));
  }
  std::string as_objects() const {
    const bool is_exact = variance < 1 || value == 0;
    return text() + (value == 1 ? " object" : " objects") +
           (is_exact ? "" : " \u00b1" + percent_text(rounded(std::sqrt(variance)), value));
  }
};

std::vector<std::string> top_sites(const Profile& profile, size_t value, const std::vector<Line>& sites) {
  constexpr size_t kShown = 3;
  constexpr size_t kLongestName = 80;
  std::map<std::pair<uint32_t, uint32_t>, Estimate> sums;
  for (size_t index = 0; index < sites.size(); ++index) {
    if (profile.samples[index].values[value] != 0 && sites[index].function != kNoIndex)
      sums[{sites[index].function, sites[index].number}].add(profile, profile.samples[index], value);
  }
  std::vector<std::pair<std::pair<uint32_t, uint32_t>, Estimate>> sorted(sums.begin(), sums.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& site) { return site.second.value; });
  std::vector<std::string> lines;
  for (const auto& [site, amount] : sorted | std::views::take(kShown)) {
    const Function& function = profile.functions[site.first];
    lines.push_back(
        fmt::format("{:>6} {:>11}  {}{}", percent_text(amount.value, total_of(profile, value)),
                    amount.variance > 0 ? amount.text() : amount_text(amount.value, profile.value_types[value]),
                    fitted_name(short_name_in(profile, function.name), kLongestName),
                    site.second == 0 ? "" : fmt::format("  at {}:{}", base_name(function.file), site.second)));
  }
  return lines;
}

}  // namespace

std::vector<Line> allocation_sites(const Profile& profile) {
  std::vector<bool> is_skipped;
  is_skipped.reserve(profile.functions.size());
  for (const Function& function : profile.functions)
    is_skipped.push_back(is_library(function.name) || function.name == kIncompleteLabel);
  // A page is first touched by memset, by malloc's insides, or by the kernel on the way out of a read.
  for (const Location& location : profile.facts.heap ? std::span<const Location>() : profile.locations) {
    if (!starts_with_any(base_name(profile.path_of(location)),
                         {"libc.", "libc-", "ld-", "libjemalloc", "libtcmalloc", kKernelPath}))
      continue;
    for (const Line& line : location.lines) is_skipped[line.function] = true;
  }
  std::vector<Line> sites;
  sites.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples)
    sites.push_back(sample.stack == StackTable::kEmpty ? Line{kNoIndex} : site_of(profile, sample, is_skipped));
  return sites;
}

std::vector<HeapFigure> heap_figures(const Profile& profile) {
  if (std::ranges::count(profile.value_types, "touched_space", &ValueType::name) > 0) {
    const size_t value = profile.value_index("touched_space");
    double variance = 0;
    for (const Sample& sample : profile.samples) {
      if (sample.values.front() > 0 && sample.values[1] > sample.values.front())
        variance += std::pow(static_cast<double>(sample.values[value]), 2) / static_cast<double>(sample.values.front());
    }
    const int64_t error = rounded(std::sqrt(variance));
    const int64_t total = total_of(profile, value);
    return {{fmt::format("touched {} of new memory{}", bytes_text(total),
                         error > total / 10
                             ? fmt::format(", \u00b1{}; --period 1 counts exactly", percent_text(error, total))
                             : ""),
             top_sites(profile, value, allocation_sites(profile))}};
  }
  if (!profile.facts.heap) return {};
  const HeapFacts& facts = *profile.facts.heap;
  const std::vector<Line> sites = allocation_sites(profile);

  const auto total = [&](std::string_view name) { return total_of(profile, profile.value_index(name)); };
  const auto bytes = [&](std::string_view name, int64_t error) {
    return bytes_text(total(name)) +
           (error == 0 || total(name) == 0 ? "" : " \u00b1" + percent_text(error, total(name)));
  };
  const auto objects = [&](std::string_view name) {
    Estimate sum;
    for (const Sample& sample : profile.samples) sum.add(profile, sample, profile.value_index(name));
    return sum.as_objects();
  };
  const auto figure = [&](std::string_view name, std::string text) {
    return HeapFigure{std::move(text), top_sites(profile, profile.value_index(name), sites)};
  };
  const bool has_losses = facts.lost_frees > 0 || std::ranges::count(profile.samples, WalkEnd::kLost, &Sample::end) > 0;
  const std::string doubt = has_losses ? " (uncertain)" : "";
  const char* moment = facts.snapshot > 0 ? "now" : profile.facts.exit_status ? "at exit" : "at the end";
  const char* since = circumstances_of(profile.facts).is_attach && facts.period == 0 ? " since the attach" : "";
  return {
      figure("alloc_space", fmt::format("allocated {} in {}{}", bytes("alloc_space", facts.allocated_error),
                                        objects("alloc_objects"), since)),
      figure("peak_space", fmt::format("live at the peak {}, after {:.2f} s{}", bytes("peak_space", facts.peak_error),
                                       to_seconds(facts.peak_time), doubt)),
      figure("inuse_space", fmt::format("live {} {} in {}{}", moment, bytes("inuse_space", facts.live_error),
                                        objects("inuse_objects"), doubt)),
      figure("temporary_objects", fmt::format("temporary {}, {} of all", objects("temporary_objects"),
                                              percent_text(total("temporary_objects"), total("alloc_objects")))),
  };
}

}  // namespace prof
