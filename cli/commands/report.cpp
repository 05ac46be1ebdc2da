// `prof report`: shows stored profiles, or converts them.
#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/options/output_options.h"
#include "cli/options/report_options.h"
#include "cli/terminal/closing.h"
#include "formats/summary/summary.h"

namespace prof {
namespace {

constexpr std::string_view kReportSynopsis = R"(Usage: prof report [OPTIONS] [FILE...]

Show the hottest functions of stored profiles (default: prof.pb.gz; - for standard input), or convert them with -o.
It reads pprof, perf.data, the text of perf script, folded stacks, and the files of jemalloc and gperftools. Several
files are merged.
)";

struct Request {
  TableOptions table;
  bool is_tree = false;
  std::optional<Pattern> callers;
  std::optional<Pattern> source;
  std::vector<std::string> source_dirs;

  int kinds() const {
    return int{is_tree} + int{callers.has_value()} + int{source.has_value()} +
           int{table.shape.grouping != Grouping::kFunction};
  }
};

std::string report_text(const Profile& profile, const OutputPlan& options, const Request& request) {
  constexpr double kSmallestBranch = 0.5;
  const ReportShape shape = request.table.with_rows(request.source ? 5 : 30);
  if (request.source) return source_report(profile, options.view, shape, *request.source, request.source_dirs);
  std::string text;
  if (!shape.is_json) {
    std::vector<std::string> lines = summary_lines(profile, options.view.value);
    if (!profile.facts.command.empty()) lines.insert(lines.begin(), title_of(profile));
    text = wrapped(lines, shape.screen.width) + '\n';
  }
  if (!request.is_tree && !request.callers) return text + flat_report(profile, options.view, shape);
  View view = options.view;
  if (!options.has_min_percent) view.min_percent = kSmallestBranch;
  return text + tree_report(profile, view, shape, request.callers ? &*request.callers : nullptr);
}

}  // namespace

int run_report(Arguments arguments, Console& console) {
  std::vector<std::string> paths;
  OutputPlan options;
  Request request;
  CommandLine line("report", std::string(kReportSynopsis));
  line.operands(paths, false);
  line.flag("--tree", "show the call tree", [&] { request.is_tree = true; });
  line.option("--callers", "REGEX", "show who calls the functions that match",
              [&](const std::string& text) { request.callers = parse_pattern(text); });
  line.option("--source", "REGEX", "show their source, with the cost of each line",
              [&](const std::string& text) { request.source = parse_pattern(text); });
  line.option("--source-dir", "DIR", "look for source files in DIR first; repeatable",
              [&](const std::string& folder) { request.source_dirs.push_back(folder); });
  request.table.declare(line);
  declare_for_stored(line, options);
  declare_files(line, options);
  line.flag("-q,--quiet", "print only errors and warnings besides the report", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (request.kinds() > 1)
    throw UsageError("--tree, --callers, --source and --by are different reports", "give one of them");
  if (paths.empty()) paths.emplace_back(kDefaultProfile);

  Outputs outputs(options, false);
  const bool is_asked = request.kinds() > 0 || request.table.shape.is_json;
  if (is_asked && outputs.uses_stdout())
    throw UsageError("a report and -o - both want standard output", "give -o a file");
  const bool shows_text = is_asked || outputs.is_empty();
  const Profile profile = load_profiles(paths, options, console, shows_text ? options.naming : outputs.naming());
  if (shows_text) OutputFile("-").write(report_text(profile, options, request));
  return announce(outputs.write(profile), console) ? 0 : kFailed;
}

}  // namespace prof
