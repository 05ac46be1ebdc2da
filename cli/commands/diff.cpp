// `prof diff`: what has changed between two profiles, or two sets of runs.
#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/commands/sides.h"
#include "cli/options/output_options.h"
#include "cli/options/report_options.h"
#include "cli/terminal/closing.h"
#include "core/profile/transform/judge.h"

namespace prof {
namespace {

constexpr std::string_view kDiffSynopsis = R"(Usage: prof diff [OPTIONS] BEFORE AFTER
       prof diff [OPTIONS] --before FILE... --after FILE...

Say whether the total has changed, show the largest changes, and with -o draw a differential flame graph. Several runs a
side show how much of that is noise.
)";

std::string text_of(std::span<const Comparison> comparisons, const View& view, const ReportShape& shape) {
  Comparison comparison = comparisons.front();
  if (view.shortens(!shape.is_json)) shorten_names(comparison.profile);
  std::vector<std::string> lines{verdict_on_total(comparison), comparison.headline()};
  for (const Comparison& other : comparisons.subspan(1))
    lines.push_back(fmt::format("with --value {}, {}", other.type.name, verdict_on_total(other)));
  return (shape.is_json ? "" : wrapped(lines, shape.screen.width) + '\n') + comparison_report(comparison, view, shape);
}

}  // namespace

int run_diff(Arguments arguments, Console& console) {
  std::vector<std::string> paths;
  OutputPlan options;
  TableOptions table;
  Sides sides;
  CommandLine line("diff", std::string(kDiffSynopsis));
  line.operands(paths, false);
  line.files("--before", "the runs before the change; repeatable", sides.before);
  line.files("--after", "those after it; repeatable", sides.after);
  line.flag("--absolute", "show amounts alone (the default for live memory)", [&] { sides.is_absolute = true; });
  line.flag("--share", "judge shares of each total, whatever the runs' lengths", [&] { sides.is_absolute = false; });
  table.declare(line);
  declare_for_stored(line, options);
  declare_files(line, options, true);
  line.flag("-q,--quiet", "with -o, print only errors and warnings", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (sides.before.empty() && sides.after.empty()) {
    if (paths.size() != 2)
      throw UsageError(fmt::format("it takes two profiles, not {}", paths.size()),
                       "give BEFORE and AFTER, or --before and --after");
    sides.before = {paths[0]};
    sides.after = {paths[1]};
  } else if (sides.before.empty() || sides.after.empty() || !paths.empty()) {
    throw UsageError("--before and --after go together, and with no other file", "give each run after one of them");
  }
  if (table.shape.grouping == Grouping::kAddress)
    throw UsageError("addresses differ between two builds", "give --by line");
  options.view.by_name_alone = true;

  Outputs outputs(options, false);
  sides.names_waits = !table.shape.is_json && outputs.are_pictures();
  sides.wants_leaks = !table.shape.is_json;
  const std::vector<Comparison> comparisons = compare_sides(sides, options, console);
  const ReportShape shape = table.with_rows(30);
  if (!outputs.uses_stdout() && (outputs.is_empty() || shape.is_json || !console.is_quiet()))
    OutputFile("-").write(text_of(comparisons, options.view, shape));
  return announce(outputs.write(comparisons.front()), console) ? 0 : kFailed;
}

}  // namespace prof
