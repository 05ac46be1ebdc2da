#include "core/profile/transform/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace prof {
namespace {

/// How much a function's share of a lone run is taken to vary from run to run, relative to itself, beyond what the run
/// shows: its code and data lie elsewhere each time.
constexpr double kAssumedShareSpread = 0.05;
/// An exact count still varies a little, as with the length of a path.
constexpr double kLeastSpread = 0.002;

double square(double number) { return number * number; }

double piece_of(const Evidence& evidence, size_t index) {
  return index < evidence.pieces.size() ? evidence.pieces[index] : 0;
}

/// The chance that Student's t is further from 0 than `limit`. It is a finite series in the angle of that.
double tail_beyond(double limit, size_t freedom) {
  if (freedom == 0) return std::erfc(limit / std::numbers::sqrt2);
  const double angle = std::atan(limit / std::sqrt(static_cast<double>(freedom)));
  const bool is_odd = freedom % 2 == 1;
  double sum = 0;
  double term = is_odd ? std::cos(angle) : 1;
  for (size_t power = is_odd ? 1 : 0; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= square(std::cos(angle)) * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return 1 - (is_odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum);
}

/// Of the difference of the two sides' means, where both have the same spread. `figure` is of a run.
template <class Figure>
double variance_between(std::array<size_t, 2> runs, Figure figure) {
  double squares = 0;
  for (size_t first = 0; const size_t count : runs) {
    double mean = 0;
    for (size_t run = first; run < first + count; ++run) mean += figure(run) / static_cast<double>(count);
    for (size_t run = first; run < first + count; ++run) squares += square(figure(run) - mean);
    first += count;
  }
  return squares / static_cast<double>(runs[0] + runs[1] - 2) *
         (1 / static_cast<double>(runs[0]) + 1 / static_cast<double>(runs[1]));
}

}  // namespace

Evidence& Evidence::operator+=(const Evidence& more) {
  change += more.change;
  allocated += more.allocated;
  pieces.resize(std::max(pieces.size(), more.pieces.size()));
  for (size_t index = 0; index < more.pieces.size(); ++index) pieces[index] += more.pieces[index];
  return *this;
}

double Judgement::percent(double amount) const { return amount == 0 ? 0 : 100 * amount / std::abs(before); }

Judge::Judge(const Comparison& comparison) : comparison_(comparison) {
  const std::vector<ValueType>& types = comparison.profile.value_types;
  const auto allocated = std::ranges::find(
      types, comparison.type.name == "inuse_space" ? "alloc_space" : "alloc_objects", &ValueType::name);
  if (comparison.is_of_one_heap && comparison.is_absolute && comparison.type.name.starts_with("inuse_") &&
      allocated != types.end())
    allocated_ = static_cast<size_t>(allocated - types.begin());
  for (size_t sample = 0; sample < comparison.changes.size(); ++sample) total_ += (*this)(sample);
}

Evidence Judge::operator()(size_t sample) const {
  Evidence evidence{comparison_.changes[sample]};
  for (const auto [index, amount] : comparison_.pieces[sample]) {
    evidence.pieces.resize(std::max<size_t>(evidence.pieces.size(), index + 1));
    evidence.pieces[index] += amount;
    if (allocated_)
      evidence.allocated =
          (index == 0 ? -1 : 1) * static_cast<double>(comparison_.profile.samples[sample].values[*allocated_]);
  }
  return evidence;
}

double Judge::quantile(double risk, size_t freedom) const {
  const auto [known, is_new] = quantiles_.try_emplace({risk, freedom}, 0);
  for (double step = 1 << 20; is_new && step > 1e-4; step /= 2) {
    if (tail_beyond(known->second + step, freedom) > risk) known->second += step;
  }
  return known->second;
}

// Neighbouring slices are compared, so that a program's phases count only where they change.
double Judge::variance_by_slices(const Evidence& evidence) const {
  double variance = 0;
  for (size_t first = 0; comparison_.is_sliced && first < 2 * Comparison::kSlices; first += Comparison::kSlices) {
    double whole = 0;
    double own = 0;
    for (size_t slice = first; slice < first + Comparison::kSlices; ++slice) {
      whole += piece_of(total_, slice);
      own += piece_of(evidence, slice);
    }
    if (whole == 0) continue;
    const auto excess = [&](size_t slice) {
      return (piece_of(evidence, slice) - own / whole * piece_of(total_, slice)) / whole;
    };
    for (size_t slice = first + 1; slice < first + Comparison::kSlices; ++slice)
      variance += square(excess(slice) - excess(slice - 1)) / 2 * Comparison::kSlices / (Comparison::kSlices - 1);
  }
  return variance;
}

// Few runs leave their spread so uncertain that the assumed one may say more, if they do not go against it.
double Judge::margin_of_amount(const Evidence& evidence, const Judgement& amounts, double sampling, double risk) const {
  const std::array<size_t, 2>& runs = comparison_.runs;
  const size_t freedom = runs[0] + runs[1] - 2;
  const double level = std::sqrt(std::abs(amounts.before * amounts.after));
  const double pairs = 1 / static_cast<double>(runs[0]) + 1 / static_cast<double>(runs[1]);
  const double least = sampling + square(kLeastSpread * level) * pairs;
  const double assumed = least + square(comparison_.is_time ? Comparison::kAssumedSpread * level : 0) * pairs;
  if (freedom == 0) return quantile(risk) * std::sqrt(assumed);
  const double seen = variance_between(
      runs, [&](size_t run) { return piece_of(evidence, run) * (run < runs[0] ? comparison_.stretch : 1); });
  const double by_spread = std::max(quantile(risk, freedom) * std::sqrt(seen), quantile(risk) * std::sqrt(least));
  return seen > assumed ? by_spread : std::min(by_spread, quantile(risk) * std::sqrt(assumed));
}

bool Judge::has_share_moved(const Evidence& evidence, double risk) const {
  const std::array<size_t, 2>& runs = comparison_.runs;
  const size_t freedom = runs[0] + runs[1] - 2;
  if (total_.change.before == 0 || total_.change.after == 0) return false;
  const double before = evidence.change.before / total_.change.before;
  const double after = evidence.change.after / total_.change.after;
  const double room = std::max(0.0, 1 - (before + after) / 2);
  const double sampling = evidence.change.variance / total_.change.before / total_.change.after * room + 1e-18;
  const double assumed = std::max(sampling, variance_by_slices(evidence)) +
                         2 * square(comparison_.is_time ? kAssumedShareSpread * room : 0) * std::abs(before * after);
  double margin = quantile(risk) * std::sqrt(assumed);
  if (freedom > 0) {
    const double seen = variance_between(runs, [&](size_t run) {
      return piece_of(total_, run) == 0 ? 0 : piece_of(evidence, run) / piece_of(total_, run);
    });
    const double by_spread = std::max(quantile(risk, freedom) * std::sqrt(seen), quantile(risk) * std::sqrt(sampling));
    margin = seen > assumed ? by_spread : std::min(by_spread, margin);
  }
  return std::abs(after - before) > margin;
}

// The test of the total has stood guard against chance, so the number of rows needs no allowing for.
bool Judge::follows_total(const Evidence& evidence, const Judgement& amounts, double sampling) const {
  constexpr double kRisk = 0.01;
  const Judgement whole = judge(total_, kRiskOfTotal);
  const double difference = (amounts.after - amounts.before) * whole.direction;
  return whole.direction != 0 &&
         difference * whole.before > amounts.before * std::abs(whole.after - whole.before) / 2 &&
         difference > margin_of_amount(evidence, amounts, sampling, kRisk);
}

Judgement Judge::judge(const Evidence& evidence, double risk) const {
  const Change& change = evidence.change;
  const double factor = comparison_.stretch / comparison_.scale;
  Judgement amounts{change.before * factor, change.after};
  const double difference = amounts.after - amounts.before;
  // That of the side before has been scaled with it.
  const double both = std::abs(change.before) * comparison_.scale + std::abs(change.after);
  double sampling =
      both == 0 ? 0
                : change.variance / both * (std::abs(amounts.before) * comparison_.stretch + std::abs(amounts.after));
  // A block that both snapshots have adds nothing to the noise.
  if (allocated_ && both > 0)
    sampling *= std::clamp((2 * std::min(evidence.allocated, change.after) - difference) / both, 0.0, 1.0);
  const bool is_whole = &evidence == &total_;
  const double each = is_whole ? risk : risk / 2;
  amounts.margin = margin_of_amount(evidence, amounts, sampling, each);
  const auto sign = [](double number) { return number > 0 ? 1 : -1; };
  if (comparison_.judges_shares() && !is_whole) {
    amounts.direction = has_share_moved(evidence, risk) ? sign(change.difference()) : 0;
    return amounts;
  }
  const double rest_before = total_.change.before * factor - amounts.before;
  const double rest_after = total_.change.after - amounts.after;
  const auto distance = [](double from, double to) {
    return std::abs(to - from) / (std::abs(from) + std::abs(to) + 1e-9);
  };
  const bool leads = !is_whole && distance(amounts.before, amounts.after) > distance(rest_before, rest_after) &&
                     std::abs(difference) > quantile(each) * std::sqrt(sampling) && has_share_moved(evidence, each);
  if (leads || (!is_whole && follows_total(evidence, amounts, sampling)) ||
      std::abs(difference) > amounts.margin + 1e-9 * std::abs(amounts.after))
    amounts.direction = sign(difference);
  return amounts;
}

std::string_view Judge::word_for(int direction) const {
  if (direction == 0) return "noise";
  if (!comparison_.is_time || comparison_.judges_shares()) return direction > 0 ? "more" : "less";
  return direction > 0 ? "slower" : "faster";
}

std::string verdict_on_total(const Comparison& comparison) {
  const Judge judge(comparison);
  const Judgement total = judge.judge(judge.total(), kRiskOfTotal);
  if (total.before == 0) return total.after == 0 ? "neither side has anything" : "all of it is new";
  const auto [before, after] = comparison.runs;
  const std::string basis =
      before + after > 2   ? fmt::format("from {} and {} runs", before, after)
      : comparison.is_time ? fmt::format("taking runs to vary by {:.0f}%, which --before and --after would measure",
                                         100 * Comparison::kAssumedSpread)
                           : "from one run a side";
  return fmt::format("{}: the total{} has changed by {:+.1f}% \u00b1{:.1f}%, {}",
                     total.direction == 0 ? "no clear change" : judge.word_for(total.direction),
                     std::abs(comparison.stretch - 1) > 0.01 ? " per second" : "",
                     total.percent(total.after - total.before), total.percent(total.margin), basis);
}

}  // namespace prof
