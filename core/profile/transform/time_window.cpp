#include "core/profile/transform/time_window.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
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
  if (entry.state == ThreadState::kRunning || time <= 0 || entry.time - time >= entry.weight) return 0;
  return 1 - static_cast<double>(entry.time - time) / static_cast<double>(entry.weight);
}

}  // namespace

void TimeWindow::check(const Profile& profile) const {
  if (*this && !profile.log) {
    throw Error(fmt::format("{} has no times", profile.source),
                profile.facts.heap ? "a heap profile has none, so take snapshots with SIGUSR1"
                                   : "record it again: profiles have them from format 2 on, and so does perf's output");
  }
}

void TimeWindow::apply_to(Profile& profile, Warnings& warnings) const {
  check(profile);
  const Nanoseconds start = from.value_or(0);
  const Nanoseconds end = to.value_or(INT64_MAX);
  const auto shares_of = [&](const SampleLog::Entry& entry) {
    return Parts{share_before(entry, start), share_before(entry, end), 1};
  };
  const SampleLog whole = *std::exchange(profile.log, SampleLog());
  Parts timed;
  Nanoseconds last = profile.duration;
  for (const SampleLog::Entry& entry : whole.entries()) {
    if (entry.state != ThreadState::kUnknown) timed.add(shares_of(entry), static_cast<double>(entry.weight));
    last = std::max(last, entry.time);
  }
  const Parts untimed =
      timed.all > 0 ? Parts{timed.before / timed.all, timed.until / timed.all, 1} : Parts{0, from ? 0. : 1., 1};

  std::vector<Parts> counts(profile.samples.size());
  std::vector<Parts> weights(profile.samples.size());
  profile.log->allow_step(whole.step());
  for (const SampleLog::Entry& entry : whole.entries()) {
    const Parts shares = entry.state == ThreadState::kUnknown ? untimed : shares_of(entry);
    counts[entry.row].add(shares, entry.count);
    weights[entry.row].add(shares, static_cast<double>(entry.weight));
    if (shares.until > shares.before) {
      profile.log->add(std::clamp(entry.time, start, end) - start, entry.row, shares.inside(entry.count),
                       shares.inside(entry.weight), entry.state);
    }
  }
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

  const Nanoseconds length = std::max<Nanoseconds>(std::min(end, last) - start, 0);
  if (start >= last) {
    warnings.add(fmt::format("the recording is only {:.2f} s long; give an earlier --from", to_seconds(last)));
  } else if (whole.step() > length / 10) {
    warnings.add(fmt::format("the recording is so long that its times are only good to {:.3f} s; widen the window",
                             to_seconds(whole.step())));
  }
  if (__builtin_add_overflow(profile.start_time, start, &profile.start_time)) profile.start_time = 0;
  profile.duration = length;
  if (profile.facts.cpu_time > 0 && std::ranges::count(profile.value_types, "cpu", &ValueType::name) > 0)
    profile.facts.cpu_time = total_of(profile, profile.value_index("cpu"));
  profile.is_excerpt = true;
}

}  // namespace prof
