#include "core/profile/transform/time_window.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/profile/circumstances.h"
#include "core/profile/transform/spans.h"
#include "core/profile/view/statistics.h"

namespace prof {
namespace {

/// How much of something lies before the window, before its end, and anywhere.
struct Parts {
  double before = 0;
  double until = 0;
  double all = 0;

  void add(const Parts& shares, double amount) {
    before += shares.before * amount;
    until += shares.until * amount;
    all += amount;
  }
  /// It is a difference of two rounded sums, so that neighbouring windows neither lose a unit nor share one.
  int64_t inside(int64_t amount) const {
    const auto up_to = [&](double part) {
      return part >= all ? amount : std::llround(static_cast<long double>(amount) * part / all);
    };
    return all > 0 ? up_to(until) - up_to(before) : 0;
  }
};

/// The share of an entry that lies before `time`.
double share_before(const SampleLog::Entry& entry, Nanoseconds time) {
  if (entry.time < time) return 1;
  if (!is_wait(entry.state) || time <= 0 || entry.time - time >= entry.weight) return 0;
  return 1 - static_cast<double>(entry.time - time) / static_cast<double>(entry.weight);
}

/// Amounts are of the whole run, and so are no evidence about a part of it.
Circumstances without_amounts(Circumstances seen) {
  seen.tasks_ended = seen.exit_time = seen.stolen = seen.preempted = seen.children_cpu = 0;
  seen.busy_children.clear();
  return seen;
}

/// `counts` and `weights` are by row.
void keep_inside(Profile& profile, const std::vector<Parts>& counts, const std::vector<Parts>& weights) {
  std::vector<bool> is_kept;
  for (Sample& sample : profile.samples) {
    const size_t row = is_kept.size();
    for (size_t value = 0; value < sample.values.size(); ++value) {
      const bool is_count = profile.value_types[value].name == "samples" || weights[row].all == 0;
      sample.values[value] = (is_count ? counts : weights)[row].inside(sample.values[value]);
    }
    is_kept.push_back(std::ranges::count(sample.values, 0) < std::ssize(sample.values));
  }
  profile.keep_samples(is_kept);
  profile.facts.circumstances = std::make_shared<Circumstances>(without_amounts(circumstances_of(profile.facts)));
  if (profile.facts.cpu_time > 0 && std::ranges::count(profile.value_types, "cpu", &ValueType::name) > 0)
    profile.facts.cpu_time = total_of(profile, profile.value_index("cpu"));
}

}  // namespace

void TimeWindow::apply_to(Profile& profile, Nanoseconds start) const {
  if (!profile.log) {
    throw Error("it has no times",
                profile.facts.heap ? "a heap profile has none, so take snapshots with SIGUSR1"
                                   : "record it again: profiles have them from format 2 on, and so does perf's output");
  }
  const Nanoseconds first = std::max<Nanoseconds>(from.value_or(0) - start, 0);
  const Nanoseconds end = std::max(to.value_or(INT64_MAX) - start, first);
  std::vector<Parts> counts(profile.samples.size());
  std::vector<Parts> weights(profile.samples.size());
  Nanoseconds last = profile.duration;
  for (const SampleLog::Entry& entry : profile.log->take_entries()) {
    const Parts shares{share_before(entry, first), share_before(entry, end), 1};
    counts[entry.row].add(shares, entry.count);
    weights[entry.row].add(shares, static_cast<double>(entry.weight));
    last = std::max(last, entry.time);
    if (shares.until > shares.before) {
      profile.log->add(std::min(entry.time, end) - first, entry.row, shares.inside(entry.count),
                       shares.inside(entry.weight), entry.state);
    }
  }
  keep_inside(profile, counts, weights);

  if (profile.start_time > 0 && __builtin_add_overflow(profile.start_time, first, &profile.start_time))
    profile.start_time = 0;
  profile.duration = std::max<Nanoseconds>(std::min(std::min(end, last) - first, profile.duration), 0);
  if (end == 0 || first > last) profile.log.emplace();  // However coarse its times are, they do not matter.
  if (Nanoseconds& monotonic = profile.facts.monotonic_start;
      monotonic > 0 && __builtin_add_overflow(monotonic, first, &monotonic))
    monotonic = 0;
  std::erase_if(profile.spans, [&](const NamedSpan& span) { return span.end < first || span.start >= end; });
  shift_spans(profile.spans, -first);
}

void keep_intervals(Profile& profile, std::span<const Interval> intervals) {
  if (!profile.log) return;
  std::vector<Parts> counts(profile.samples.size());
  std::vector<Parts> weights(profile.samples.size());
  // For a wait, only the first few intervals that it meets get entries of their own.
  constexpr int kMostPieces = 16;
  std::vector<double> lengths{0};
  for (const Interval& each : intervals) lengths.push_back(lengths.back() + static_cast<double>(each.end - each.start));
  for (const SampleLog::Entry& entry : profile.log->take_entries()) {
    const Nanoseconds began = entry.time - (is_wait(entry.state) ? std::max<int64_t>(entry.weight, 0) : 0);
    auto next = std::ranges::upper_bound(intervals, began, {}, &Interval::end);
    const auto last = std::ranges::upper_bound(intervals, entry.time, {}, &Interval::start);
    double inside = 0;
    for (int pieces = 1; next < last; ++next, ++pieces) {
      double share = share_before(entry, next->end) - share_before(entry, next->start);
      if (pieces >= kMostPieces && last - next > 2) {
        share = (lengths[static_cast<size_t>(last - 1 - intervals.begin())] -
                 lengths[static_cast<size_t>(next - intervals.begin())]) /
                static_cast<double>(entry.weight);
        next = last - 2;
      }
      const Parts piece{inside, inside + share, 1};
      inside = piece.until;
      profile.log->add(std::min(entry.time, next->end), entry.row, piece.inside(entry.count),
                       piece.inside(entry.weight), entry.state);
    }
    counts[entry.row].add({0, inside, 1}, entry.count);
    weights[entry.row].add({0, inside, 1}, static_cast<double>(entry.weight));
  }
  keep_inside(profile, counts, weights);
  profile.is_excerpt = true;
}

}  // namespace prof
