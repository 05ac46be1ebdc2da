// `prof check`: holds a profile to expectations, for CI.
#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/commands/gate.h"
#include "cli/commands/inputs.h"
#include "cli/commands/sides.h"
#include "cli/options/output_options.h"
#include "cli/options/report_options.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"

namespace prof {
namespace {

constexpr std::string_view kCheckSynopsis = R"(Usage: prof check [OPTIONS] [FILE...]
       prof check [OPTIONS] --baseline FILE... --max-increase [REGEX=]PERCENT [FILE...]

Say of each expectation whether the profile (default: prof.pb.gz) meets it, and exit with 1 unless it meets all.
With --baseline, each file on either side is one run, and a regression fails.
)";

struct Finding {
  int64_t part = 0;
  int64_t whole = 0;
  std::string clue;         ///< Where to look if it falls short.
  bool is_vacuous = false;  ///< Its pattern matches no stack at all.
};

struct Expectation {
  std::string subject;
  double low = 0;
  double high = 100;
  std::function<Finding(const Profile&)> measure;
};

Expectation parse_share(const std::string& text, const View& view) {
  const size_t equals = text.rfind('=');
  const size_t dots = equals == std::string::npos ? equals : text.find("..", equals);
  if (dots == std::string::npos)
    throw UsageError(fmt::format("--share '{}' has no range", text),
                     "write it as 'REGEX=LOW..HIGH', such as 'parse=10..30'");
  const auto bound = [](const std::string& number, double open) {
    return number.empty() ? open : parse_percent("--share", number);
  };
  const Pattern pattern = parse_pattern(text.substr(0, equals));
  Expectation expectation{"share of " + printable(pattern.text()), bound(text.substr(equals + 1, dots - equals - 1), 0),
                          bound(text.substr(dots + 2), 100)};
  if (expectation.low > expectation.high)
    throw UsageError(fmt::format("--share '{}' can never hold", text), "put the lower bound first");
  expectation.measure = [pattern, &view](const Profile& profile) {
    const size_t value = profile.value_index(view.value);
    const std::vector<bool> matches = pattern.match_samples(profile);
    Finding finding{.whole = total_of(profile, value)};
    for (size_t index = 0; index < matches.size(); ++index)
      finding.part += matches[index] ? profile.samples[index].values[value] : 0;
    finding.is_vacuous = std::ranges::count(matches, true) == 0;
    if (finding.part == 0) finding.clue = "nothing matches";
    return finding;
  };
  return expectation;
}

Finding measure_whole(const Profile& profile) {
  const Quality quality = quality_of(profile);
  const auto gap = quality.walk_gaps.begin();
  const bool has_cause = gap != quality.walk_gaps.end() && gap->cause != WalkEnd::kUnstated;
  return {quality.whole, quality.walked,
          has_cause ? fmt::format("most stopped in {} ({})", gap->module, name_of(gap->cause)) : ""};
}

Finding measure_named(const Profile& profile) {
  const Quality quality = quality_of(profile);
  return {quality.named_frames, quality.frames,
          quality.name_gaps.empty() ? "" : "most are unnamed in " + quality.name_gaps.front().module};
}

/// Returns whether none fails.
bool check_increases(std::span<const IncreaseLimit> limits, std::span<const Comparison> comparisons, bool is_quiet,
                     std::string& text, Warnings& warnings) {
  using Outcome = GateFinding::Outcome;
  const Comparison& main = comparisons.front();
  const bool has_samples = main.is_time ? main.totals[0] != 0 && main.totals[1] != 0 : !main.profile.samples.empty();
  if (!has_samples) {
    text += inked("FAIL", Ink::kRed, standard_screen()) + " a side has no samples to compare\n";
    return false;
  }
  const std::vector<GateFinding> findings = hold_to(limits, comparisons);
  for (size_t index = 0; index < findings.size(); ++index) {
    const auto& [outcome, line, is_vacuous] = findings[index];
    if (is_vacuous && index < limits.size() && limits[index].stacks)
      warnings.add(fmt::format("the limit on {} holds only because nothing matches; check its spelling",
                               printable(limits[index].stacks->text())));
    if (outcome == Outcome::kHolds && is_quiet) continue;
    const auto [word, ink] = outcome == Outcome::kHolds   ? std::pair("ok  ", Ink::kGreen)
                             : outcome == Outcome::kFails ? std::pair("FAIL", Ink::kRed)
                                                          : std::pair("?   ", Ink::kYellow);
    text += fmt::format("{} {}\n", inked(word, ink, standard_screen()), line);
  }
  return std::ranges::count(findings, Outcome::kFails, &GateFinding::outcome) == 0;
}

/// A shell's pattern after --baseline gives a list. It is one of baselines if the new runs are named elsewhere.
void take_listed_baselines(Arguments arguments, std::vector<std::string>& paths, std::vector<std::string>& baselines) {
  std::vector<std::string> listed;
  std::vector<std::string> others = paths;
  for (auto word = arguments.begin(); (word = std::find(word, arguments.end(), "--baseline")) != arguments.end();) {
    word += std::min<ptrdiff_t>(2, arguments.end() - word);
    for (; word != arguments.end() && std::ranges::count(others, *word) > 0; ++word)
      others.erase(std::ranges::find(others, listed.emplace_back(*word)));
  }
  if (others.empty()) return;
  baselines.insert(baselines.end(), listed.begin(), listed.end());
  paths = std::move(others);
}

}  // namespace

int run_check(Arguments arguments, Console& console) {
  std::vector<std::string> paths;
  OutputPlan options;
  std::vector<Expectation> expectations;
  Sides sides;
  std::vector<IncreaseLimit> limits;
  CommandLine line("check", std::string(kCheckSynopsis));
  line.operands(paths, false);
  line.option("--share", "REGEX=LOW..HIGH", "the share of stacks that match, in percent; repeatable",
              [&](const std::string& text) { expectations.push_back(parse_share(text, options.view)); });
  line.option("--min-whole", "PERCENT", "the least share of whole stacks", [&](const std::string& text) {
    expectations.push_back({"whole stacks", parse_percent("--min-whole", text), 100, measure_whole});
  });
  line.option("--min-named", "PERCENT", "the least share of named frames", [&](const std::string& text) {
    expectations.push_back({"named frames", parse_percent("--min-named", text), 100, measure_named});
  });
  line.option("--baseline", "FILE", "a run to compare with; repeatable",
              [&](const std::string& path) { sides.before.push_back(path); });
  line.option("--max-increase", "[REGEX=]PERCENT",
              "the most that the total may grow, or the stacks that match; repeatable",
              [&](const std::string& text) { limits.push_back(IncreaseLimit::parse(text)); });
  declare_for_stored(line, options);
  line.flag("-q,--quiet", "print only the expectations that fail", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (sides.before.empty() != limits.empty())
    throw UsageError("--baseline and --max-increase go together",
                     "give both, as in `--baseline old.pb.gz --max-increase 5`");
  if (expectations.empty() && limits.empty())
    throw UsageError("there is nothing to check", "give --share, --min-whole, --min-named or --baseline");
  take_listed_baselines(arguments, paths, sides.before);
  if (paths.empty()) paths.emplace_back(kDefaultProfile);

  sides.after = paths;
  if (!limits.empty() && !expectations.empty() && std::ranges::any_of(paths, OutputFile::is_stream))
    throw UsageError("a pipe cannot be read twice, for --baseline and for the other expectations", "give a file");
  const Profile profile = expectations.empty() ? Profile{} : load_profiles(paths, options, console);
  std::string text;
  Warnings warnings;
  bool all_hold = limits.empty() ||
                  check_increases(limits, compare_sides(sides, options, console), console.is_quiet(), text, warnings);
  for (const Expectation& expectation : expectations) {
    const Finding finding = expectation.measure(profile);
    const double share = percent(finding.part, finding.whole);
    const bool holds = finding.whole != 0 && expectation.low <= share && share <= expectation.high;
    all_hold &= holds;
    if (holds && finding.is_vacuous)
      warnings.add(fmt::format("the {} holds only because nothing matches; check its spelling", expectation.subject));
    if (holds && console.is_quiet()) continue;
    const std::string wanted = expectation.high == 100 ? fmt::format("at least {}%", expectation.low)
                                                       : fmt::format("{}% to {}%", expectation.low, expectation.high);
    const std::string clue = finding.whole == 0 ? "the profile has no samples" : holds ? "" : finding.clue;
    // A share that misses its bound is not shown rounded to it.
    const double miss = holds || finding.whole == 0 ? 1 : std::max(expectation.low - share, share - expectation.high);
    const int decimals = std::clamp(static_cast<int>(std::ceil(-std::log10(miss))), 2, 12);
    text += fmt::format("{} {}: {:.{}f}%, expected {}{}{}\n",
                        inked(holds ? "ok  " : "FAIL", holds ? Ink::kGreen : Ink::kRed, standard_screen()),
                        expectation.subject, share, decimals, wanted, clue.empty() ? "" : "; ", clue);
  }
  OutputFile("-").write(text);
  console.show(warnings);
  return all_hold ? 0 : kFailed;
}

}  // namespace prof
