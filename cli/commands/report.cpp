// `prof report`: shows stored profiles, or converts them.
#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/options/output_options.h"
#include "cli/options/report_options.h"
#include "cli/terminal/closing.h"
#include "core/profile/transform/waits.h"
#include "core/profile/view/libraries.h"
#include "core/profile/view/spelling.h"
#include "formats/report/assembly_report.h"
#include "formats/summary/summary.h"
#include "symbolize/assembly/disassembler.h"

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
  std::optional<Pattern> assembly;
  std::optional<std::vector<SteadyGrowth>> growth;  ///< What the inputs show of it.

  int kinds() const {
    return int{is_tree} + int{callers.has_value()} + int{source.has_value()} + int{assembly.has_value()} +
           int{table.shape.grouping != Grouping::kFunction};
  }
};

/// Leaves out the inlined calls that are to be hidden, and spells each function as the profile does.
void tidy_names(ListedInstruction& instruction, const Listing& listing, const OutputPlan& options,
                absl::FunctionRef<std::string(const std::string&)> spell) {
  const auto is_hidden = [&](const ListedInstruction::Origin& origin) {
    const auto matches = [&](const Pattern& pattern) {
      return pattern.is_found_in(origin.function) || pattern.is_found_in(spelled(origin.function));
    };
    return &origin != &instruction.origins.back() &&
           (!options.view.inlines || std::ranges::any_of(options.filters.hidden, matches) ||
            (options.filters.hides_standard_library &&
             is_standard_library({.name = origin.function, .file = origin.file}, listing.path)));
  };
  std::erase_if(instruction.origins, is_hidden);
  for (ListedInstruction::Origin& origin : instruction.origins) origin.function = spell(origin.function);
  if (!instruction.callee.empty()) instruction.callee = spell(instruction.callee);
}

// A page gets the listings too.
std::string assembly_text(const Profile& profile, OutputPlan& options, const Request& request,
                          const Spellings& spellings, Warnings& warnings) {
  const ReportShape shape = request.table.with_rows(5);
  size_t count = 0;
  const auto listings = std::make_shared<std::vector<Listing>>(
      Disassembler(profile, options.naming, warnings)
          .list(*request.assembly, profile.value_index(options.view.value), shape.rows, count));
  if (std::ranges::all_of(*listings, [](const Listing& listing) { return listing.instructions.empty(); }))
    throw std::runtime_error(
        fmt::format("cannot show the instructions of {}: {}", listings->front().name, listings->front().problem));
  std::set<std::string_view> known;
  for (const Function& function : profile.functions) known.insert(function.name);
  const auto spell = [&](const std::string& name) {
    if (!options.view.shortens(!shape.is_json) || known.contains(name)) return name;
    const auto found = spellings.find(name);
    return found != spellings.end() ? found->second : spelled(name);
  };
  for (Listing& listing : *listings) {
    for (ListedInstruction& instruction : listing.instructions) tidy_names(instruction, listing, options, spell);
  }
  options.view.assembly = listings;
  return (shape.is_json ? "" : wrapped({std::string(kSkidNote)}, shape.screen.width) + '\n') +
         assembly_report(profile, options.view, shape, *listings, count);
}

std::string report_text(Profile profile, OutputPlan& options, Request request, Warnings& warnings) {
  constexpr double kSmallestBranch = 0.5;
  ReportShape shape = request.table.with_rows(request.source ? 5 : 30);
  const Spellings spellings = options.view.shortens(!shape.is_json) ? shorten_names(profile)
                              : request.kinds() > 0                 ? spellings_of(profile)
                                                                    : Spellings{};
  for (std::optional<Pattern>* pattern : {&request.callers, &request.source, &request.assembly}) {
    if (*pattern) *pattern = (*pattern)->in_either(spellings);
  }
  if (request.assembly) return assembly_text(profile, options, request, spellings, warnings);
  if (request.source) return source_report(profile, options.view, shape, *request.source);
  Disassembler disassembler(profile, options.naming, warnings);
  shape.instruction_at = std::bind_front(&Disassembler::instruction_at, &disassembler);
  std::string text;
  if (!shape.is_json) {
    std::vector<std::string> lines = summary_lines(profile, options.view.value);
    if (!profile.facts.command.empty()) lines.insert(lines.begin(), title_of(profile));
    if (shape.grouping == Grouping::kAddress) lines.emplace_back(kSkidNote);
    text = wrapped(lines, shape.screen.width) + '\n';
  }
  if (!request.is_tree && !request.callers) {
    if (request.growth) {
      const std::string title =
          shape.is_json ? "" : profile.value_types[profile.value_index(options.view.value)].name + ":\n";
      return text + with_growth(title + flat_report(profile, options.view, shape), *request.growth, shape);
    }
    if (!shape.is_json && has_waits(profile)) name_waits(profile);
    return text + flat_report(profile, options.view, shape);
  }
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
  line.option("--asm", "REGEX", "show their instructions, with the cost of each; with -o, in the page too",
              [&](const std::string& text) { request.assembly = parse_pattern(text); });
  line.option("--source-dir", "DIR", "look for source files in DIR first; repeatable",
              [&](const std::string& folder) { options.view.source_dirs.push_back(folder); });
  line.flag("--embed-source", "put the source text of the sampled lines into a page",
            [&] { options.view.embeds_source = true; });
  request.table.declare(line);
  declare_for_stored(line, options);
  declare_files(line, options);
  line.flag("-q,--quiet", "print only errors and warnings besides the report", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (request.kinds() > 1)
    throw UsageError("--tree, --callers, --source, --asm and --by are different reports", "give one of them");
  if (paths.empty()) paths.emplace_back(kDefaultProfile);

  Outputs outputs(options, false);
  const bool is_asked = request.kinds() > 0 || request.table.shape.is_json;
  if (is_asked && outputs.uses_stdout())
    throw UsageError("a report and -o - both want standard output", "give -o a file");
  const bool shows_text = is_asked || outputs.is_empty();
  // Instructions belong to the function that holds them, hidden or not.
  OutputPlan loading = options;
  Filters hiding;
  if (request.assembly) {
    hiding.hidden = std::exchange(loading.filters.hidden, {});
    hiding.hides_standard_library = std::exchange(loading.filters.hides_standard_library, false);
  }
  Profile profile =
      load_profiles(paths, loading, console, shows_text ? options.naming : outputs.naming(), &request.growth);
  Warnings warnings;
  if (shows_text)
    OutputFile("-").write(
        report_text(outputs.is_empty() ? std::exchange(profile, {}) : profile, options, request, warnings));
  if (!outputs.is_empty()) hiding.apply_to(profile, warnings);
  console.show(warnings);
  if (outputs.is_empty()) return 0;
  outputs.show(options.view);
  return announce(outputs.write(profile), console) ? 0 : kFailed;
}

}  // namespace prof
