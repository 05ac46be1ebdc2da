// `prof check`: holds a profile to expectations, for CI.
#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/options/output_options.h"
#include "cli/options/report_options.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"

namespace prof {
namespace {

constexpr std::string_view kCheckSynopsis = R"(Usage: prof check [OPTIONS] [FILE...]

Say of each expectation whether the profile (default: prof.pb.gz) meets it, and exit with 1 unless it meets all.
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

}  // namespace

int run_check(Arguments arguments, Console& console) {
  std::vector<std::string> paths;
  OutputPlan options;
  std::vector<Expectation> expectations;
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
  declare_for_stored(line, options);
  line.flag("-q,--quiet", "print only the expectations that fail", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (expectations.empty()) throw UsageError("there is nothing to check", "give --share, --min-whole or --min-named");
  if (paths.empty()) paths.emplace_back(kDefaultProfile);

  const Profile profile = load_profiles(paths, options, console);
  std::string text;
  Warnings warnings;
  bool all_hold = true;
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
