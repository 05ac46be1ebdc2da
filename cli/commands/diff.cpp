// `prof diff`: what has changed between two profiles.
#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/options/output_options.h"
#include "cli/options/report_options.h"
#include "cli/terminal/closing.h"
#include "core/base/text.h"

namespace prof {
namespace {

constexpr std::string_view kDiffSynopsis = R"(Usage: prof diff [OPTIONS] BEFORE AFTER

Show the largest changes between two profiles, and with -o draw a differential flame graph.
)";

/// What is new, or gone, matches on one side only, and is no misspelling.
Filters filters_for(const Profile& side, const Profile& other, Filters filters) {
  const auto is_in = [](const Pattern& pattern, const Profile& profile) {
    return std::ranges::count(pattern.match_samples(profile), true) > 0;
  };
  std::erase_if(filters.ignore, [&](const Pattern& pattern) { return !is_in(pattern, side) && is_in(pattern, other); });
  return filters;
}

}  // namespace

int run_diff(Arguments arguments, Console& console) {
  std::vector<std::string> paths;
  OutputPlan options;
  TableOptions table;
  std::optional<bool> is_absolute;
  CommandLine line("diff", std::string(kDiffSynopsis));
  line.operands(paths, false);
  line.flag("--absolute", "compare amounts (the default for live memory)", [&] { is_absolute = true; });
  line.flag("--share", "compare shares of each total (the default for all else)", [&] { is_absolute = false; });
  table.declare(line);
  declare_for_stored(line, options);
  declare_files(line, options);
  line.flag("-q,--quiet", "with -o, print only errors and warnings", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (paths.size() != 2)
    throw UsageError(fmt::format("it takes two profiles, not {}", paths.size()), "give BEFORE and AFTER");
  options.view.by_name_alone = true;

  Outputs outputs(options, false);
  const Filters filters = std::exchange(options.filters, {});
  Profile before = load_profiles({paths[0]}, options, console);
  Profile after = load_profiles({paths[1]}, options, console);
  const Filters for_after = filters_for(after, before, filters);
  Warnings warnings;
  filters_for(before, after, filters).apply_to(before, warnings);
  for_after.apply_to(after, warnings);
  console.show(warnings);
  Comparison comparison;
  try {
    comparison = compare(std::move(before), std::move(after), options.view.value, is_absolute);
  } catch (const Error& error) {
    throw std::runtime_error(fmt::format("cannot compare {} with {}: {}", paths[1], paths[0], error.what()));
  }
  comparison.names = {printable(paths[0]), printable(paths[1])};
  const ReportShape shape = table.with_rows(30);
  if (!outputs.uses_stdout() && (outputs.is_empty() || shape.is_json || !console.is_quiet())) {
    OutputFile("-").write((shape.is_json ? "" : wrapped({comparison.headline()}, shape.screen.width) + '\n') +
                          comparison_report(comparison, options.view, shape));
  }
  return announce(outputs.write(comparison), console) ? 0 : kFailed;
}

}  // namespace prof
