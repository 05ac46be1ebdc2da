#include "cli/commands/gate.h"

#include <fmt/format.h>

#include <cmath>

#include "cli/options/command_line.h"
#include "core/base/text.h"
#include "core/profile/transform/judge.h"
#include "core/profile/view/display_text.h"

namespace prof {
namespace {

/// Of a false alarm on any of the limits. A decrease is none, so the margins are for twice this.
constexpr double kRisk = 0.025;

// The margin falls with the root of the number of runs.
std::string what_would_do(const Comparison& comparison, const Judgement& judgement, double limit) {
  const double change = judgement.percent(judgement.after - judgement.before);
  const double wanted = std::max({change > limit ? change : limit - std::max(change, 0.0), limit / 2, 0.5});
  const auto runs = static_cast<double>(std::min(comparison.runs[0], comparison.runs[1]));
  const double needed =
      std::min(std::max(runs + 1, std::ceil(runs * std::pow(judgement.percent(judgement.margin) / wanted, 2))), 1e6);
  std::string text = fmt::format("about {} runs a side", with_separators(std::llround(needed)));
  if (std::ranges::count(comparison.profile.value_types, "samples", &ValueType::name) > 0) {
    const double each = static_cast<double>(total_of(comparison.profile, comparison.profile.value_index("samples"))) /
                        static_cast<double>(comparison.runs[0] + comparison.runs[1]);
    text += fmt::format(", with {} samples between them,", with_separators(rounded(needed * each)));
  }
  const bool is_assumed = comparison.is_time && runs == 1;
  return text + " would do" + (is_assumed ? ", and far fewer if they vary little" : "");
}

GateFinding finding_for(const IncreaseLimit& limit, const Comparison& comparison, const Judgement& judgement) {
  using Outcome = GateFinding::Outcome;
  const std::string subject = limit.stacks ? printable(limit.stacks->text()) : "total";
  const auto amount = [&](double number) { return amount_text(std::llround(number), comparison.type); };
  const double change = judgement.percent(judgement.after - judgement.before);
  const double margin = judgement.percent(judgement.margin);
  const std::string figures = fmt::format(
      "{} of {}: {} to {}{}, {}{}; at most +{}% is allowed", comparison.type.name, subject, amount(judgement.before),
      amount(judgement.after), std::abs(comparison.stretch - 1) > 0.01 ? " in the same time" : "",
      judgement.before == 0 ? "none before" : fmt::format("{:+.1f}% \u00b1{:.1f}%", change, margin),
      comparison.runs[0] + comparison.runs[1] > 2
          ? fmt::format(", from {} and {} runs", comparison.runs[0], comparison.runs[1])
          : "",
      limit.percent);
  if (judgement.direction > 0 && change > limit.percent) return {Outcome::kFails, figures};
  if (judgement.before == 0 && judgement.after == 0) return {Outcome::kHolds, figures, true};
  if (judgement.direction < 0 || change + margin <= limit.percent)
    return {Outcome::kHolds, figures + ": no regression"};
  return {Outcome::kUnsure,
          figures + ": too few samples to tell; " +
              (judgement.before == 0 ? "record for longer" : what_would_do(comparison, judgement, limit.percent))};
}

}  // namespace

IncreaseLimit IncreaseLimit::parse(const std::string& text) {
  const size_t equals = text.rfind('=');
  std::string_view number = std::string_view(text).substr(equals + 1);
  if (number.ends_with('%')) number.remove_suffix(1);
  IncreaseLimit limit;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), limit.percent);
  if (error != std::errc{} || end != number.data() + number.size() || !std::isfinite(limit.percent) ||
      limit.percent < 0)
    throw UsageError(fmt::format("--max-increase '{}' makes no sense", text),
                     "give PERCENT or REGEX=PERCENT, such as 5 or parse=10");
  if (equals != std::string::npos) limit.stacks = parse_pattern(text.substr(0, equals));
  return limit;
}

std::vector<GateFinding> hold_to(std::span<const IncreaseLimit> limits, std::span<const Comparison> comparisons) {
  const double risk = 2 * kRisk / static_cast<double>(limits.size() * comparisons.size());
  std::vector<GateFinding> findings;
  for (const Comparison& comparison : comparisons) {
    const Judge judge(comparison);
    for (const IncreaseLimit& limit : limits) {
      const std::vector<bool> matches =
          limit.stacks ? limit.stacks->match_samples(comparison.profile) : std::vector<bool>{};
      Evidence part;
      for (size_t sample = 0; sample < matches.size(); ++sample) {
        if (matches[sample]) part += judge(sample);
      }
      findings.push_back(finding_for(limit, comparison, judge.judge(limit.stacks ? part : judge.total(), risk)));
    }
  }
  return findings;
}

}  // namespace prof
