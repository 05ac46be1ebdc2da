#include "cli/commands/sides.h"

#include <fmt/format.h>

#include "cli/commands/inputs.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/profile/transform/waits.h"

namespace prof {
namespace {

/// What is new, or gone, matches on one side only, and is no misspelling.
void filter_all(std::array<std::vector<Profile>, 2>& sides, const Filters& filters, Console& console) {
  Warnings shown;
  std::vector<Warnings> absences(sides[0].size() + sides[1].size());
  auto own = absences.begin();
  for (std::vector<Profile>& runs : sides) {
    for (Profile& run : runs) filters.apply_to(run, shown, *own++);
  }
  for (const std::string& text : absences.front().all()) {
    if (std::ranges::all_of(absences, [&](const Warnings& other) { return std::ranges::count(other.all(), text) > 0; }))
      shown.add(text);
  }
  console.show(shown);
}

std::string name_of_side(const std::vector<std::string>& paths) {
  return printable(paths.front()) + (paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "");
}

void warn_of_unlike_runs(const Sides& sides, const std::array<std::vector<Profile>, 2>& runs, std::string_view value,
                         Console& console) {
  Warnings warnings;
  const Profile& first = runs[0].front();
  for (size_t side = 0; side < runs.size(); ++side) {
    for (size_t index = 0; const Profile& run : runs[side]) {
      const std::string name = printable((side == 0 ? sides.before : sides.after)[index++]);
      if (run.facts.exit_status && first.facts.exit_status && run.facts.exit_status != first.facts.exit_status) {
        warnings.add(
            fmt::format("the command of {} exited with {}, and that of {} with {}; check that both did the same work",
                        name, *run.facts.exit_status, printable(sides.before.front()), *first.facts.exit_status));
      }
      if (value == "samples" && run.facts.frequency != first.facts.frequency)
        warnings.add("the runs were sampled at different rates, so their counts differ anyway; leave out --value");
    }
  }
  console.show(warnings);
}

}  // namespace

std::vector<Comparison> compare_sides(const Sides& sides, OutputPlan options, Console& console) {
  const Filters filters = std::exchange(options.filters, {});
  std::array<std::vector<Profile>, 2> runs;
  for (const std::string& path : sides.before) runs[0].push_back(load_profiles({path}, options, console));
  for (const std::string& path : sides.after) runs[1].push_back(load_profiles({path}, options, console));
  warn_of_unlike_runs(sides, runs, options.view.value, console);
  filter_all(runs, filters, console);
  for (std::vector<Profile>& side : runs) {
    if (sides.names_waits) std::ranges::for_each(side, [](Profile& run) { name_waits(run); });
  }
  const auto hides_leaks = [&](const Profile& run) {
    return sides.wants_leaks && options.view.value.empty() && run.facts.heap && run.default_value.empty() &&
           std::ranges::count(run.value_types, "inuse_space", &ValueType::name) > 0;
  };
  const std::array names{name_of_side(sides.before), name_of_side(sides.after)};
  try {
    std::vector<Comparison> comparisons(1);
    if (std::ranges::all_of(runs[0], hides_leaks) && std::ranges::all_of(runs[1], hides_leaks))
      comparisons.push_back(compare(runs[0], runs[1], "inuse_space", std::nullopt));
    comparisons.front() = compare(std::move(runs[0]), std::move(runs[1]), options.view.value, sides.is_absolute);
    for (Comparison& comparison : comparisons) comparison.names = names;
    return comparisons;
  } catch (const Error& error) {
    throw std::runtime_error(fmt::format("cannot compare {} with {}: {}", names[1], names[0], error.what()));
  }
}

}  // namespace prof
