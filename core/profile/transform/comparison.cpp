#include "core/profile/transform/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/profile/circumstances.h"
#include "core/profile/transform/merge.h"
#include "core/profile/view/call_tree.h"
#include "core/profile/view/display_text.h"
#include "core/profile/view/statistics.h"

namespace prof {
namespace {

std::optional<double> value_of(const Profile& profile, const Sample& sample, std::string_view name) {
  const auto type = std::ranges::find(profile.value_types, name, &ValueType::name);
  if (type == profile.value_types.end()) return std::nullopt;
  return static_cast<double>(sample.values[static_cast<size_t>(type - profile.value_types.begin())]) / type->scale();
}

/// By sample, a value's variance divided by the value. 0 where the profile does not say how it was sampled.
std::vector<double> dispersions(const Profile& profile, const ValueType& type) {
  std::vector<double> result;
  for (const Sample& sample : profile.samples) {
    const auto get = [&](std::string_view name) { return value_of(profile, sample, name); };
    double dispersion = 0;
    if (profile.period_type.unit == "bytes") {
      // A block that is sampled with the chance p counts 1/p times, and so varies by (1 - p) / p of its size.
      const double size = get("alloc_space").value_or(get("inuse_space").value_or(0)) /
                          get("alloc_objects").value_or(get("inuse_objects").value_or(0));
      if (profile.period > 1 && size > 0 && std::isfinite(size))
        dispersion = (type.unit == "bytes" ? size : 1) / std::expm1(size / static_cast<double>(profile.period));
    } else if (const double count = get("samples").value_or(0); count > 0 && sample.end != WalkEnd::kUnsampled) {
      dispersion = std::abs(get(type.name).value_or(0)) / count * type.scale();
    }
    result.push_back(dispersion);
  }
  return result;
}

/// Two builds of a program often have two names, and would then have no stack in common.
void match_programs(Profile& before, const Profile& after) {
  const auto busiest = [](const Profile& profile) {
    std::map<std::string_view, double> sums{{"", 0}};
    for (const Sample& sample : profile.samples)
      sums[profile.threads[sample.thread].process_name] += static_cast<double>(sample.values.front());
    return std::string(std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; })->first);
  };
  const std::string from = busiest(before);
  const std::string to = busiest(after);
  const auto has = [](const Profile& profile, const std::string& name) {
    return std::ranges::count(profile.threads, name, &Thread::process_name) > 0;
  };
  if (from.empty() || to.empty() || has(before, to) || has(after, from)) return;
  for (Thread& thread : before.threads) {
    if (thread.process_name == from) thread.process_name = to;
    if (thread.name == from) thread.name = to;
  }
}

/// By sample, the share of its samples that lies in each slice of the run. Empty if the run has too few times.
std::vector<std::vector<Comparison::Piece>> slices_of(const Profile& run, uint32_t first) {
  constexpr size_t kFewestEntries = 10 * Comparison::kSlices;
  if (!run.log || run.log->entries().size() < kFewestEntries) return {};
  const double length = static_cast<double>(run.end_time()) + 1;
  std::vector<std::vector<Comparison::Piece>> pieces(run.samples.size());
  for (const SampleLog::Entry& entry : run.log->entries()) {
    const double place =
        std::clamp(static_cast<double>(entry.time) / length * Comparison::kSlices, 0.0, Comparison::kSlices - 1.0);
    std::vector<Comparison::Piece>& own = pieces[entry.row];
    if (own.empty() || own.back().index != first + static_cast<uint32_t>(place))
      own.push_back({first + static_cast<uint32_t>(place)});
    own.back().amount += static_cast<float>(std::max<uint32_t>(entry.count, 1));
  }
  for (std::vector<Comparison::Piece>& own : pieces) {
    float sum = 0;
    for (const Comparison::Piece& piece : own) sum += piece.amount;
    for (Comparison::Piece& piece : own) piece.amount /= sum;
  }
  return pieces;
}

/// 0 unless all of them were ended by the clock or by the user, and not by their programs.
double mean_length(const std::vector<Profile>& runs) {
  double sum = 0;
  for (const Profile& run : runs) {
    if (run.facts.event.empty() || run.facts.exit_status || circumstances_of(run.facts).has_target_ended ||
        run.facts.sampler == kPerfRecordSampler || run.duration <= 0 ||
        (run.facts.heap && run.facts.heap->snapshot > 0))
      return 0;
    sum += to_seconds(run.duration);
  }
  return sum / static_cast<double>(runs.size());
}

bool are_snapshots_of_one(const Profile& first, const Profile& second) {
  return first.facts.heap && second.facts.heap && first.facts.heap->snapshot > 0 && first.facts.heap->period == 0 &&
         second.facts.heap->period == 0 && first.facts.pids == second.facts.pids &&
         first.facts.monotonic_start == second.facts.monotonic_start;
}

double drift_of(const Comparison& comparison, const std::vector<double>& sums) {
  constexpr size_t kEnoughRuns = 6;
  const auto [before, after] = comparison.runs;
  double squares = 0;
  for (size_t run = 0; run < sums.size(); ++run) {
    const auto mean = static_cast<double>(comparison.totals[run < before ? 0 : 1]);
    squares += mean == 0 ? 0 : std::pow(sums[run] / mean - 1, 2);
  }
  const double seen = std::sqrt(squares / static_cast<double>(std::max<size_t>(sums.size() - 2, 1)));
  const double spread =
      sums.size() >= kEnoughRuns || !comparison.is_time ? seen : std::max(seen, Comparison::kAssumedSpread);
  return spread * std::sqrt(1 / static_cast<double>(before) + 1 / static_cast<double>(after));
}

}  // namespace

Comparison compare(std::vector<Profile> before, std::vector<Profile> after, std::string_view value,
                   std::optional<bool> is_absolute) {
  Comparison comparison{.runs = {before.size(), after.size()}, .is_mode_given = is_absolute.has_value()};
  const bool is_pair = before.size() + after.size() == 2;
  comparison.is_of_one_heap = is_pair && are_snapshots_of_one(before.front(), after.front());
  const std::array lengths{mean_length(before), mean_length(after)};
  std::array<std::vector<std::vector<Comparison::Piece>>, 2> slices;
  if (is_pair) slices = {slices_of(before.front(), 0), slices_of(after.front(), Comparison::kSlices)};
  comparison.is_sliced = !slices[0].empty() && !slices[1].empty();

  for (Profile& run : before) match_programs(run, after.front());
  std::vector<Profile> runs = std::move(before);
  std::ranges::move(after, std::back_inserter(runs));
  ProfileSum all(ProfileSum::Samples::kApart);
  for (Profile& run : runs) {
    run.log.reset();
    all.add(run, value);
  }
  comparison.profile = std::move(all).result();
  const size_t index = comparison.profile.value_index(value);
  const ValueType& type = comparison.type = comparison.profile.value_types[index];
  const bool is_level = type.name.starts_with("inuse_") || type.name == "peak_space";
  comparison.is_absolute = is_absolute.value_or(type.name.starts_with("inuse_"));
  comparison.is_time = comparison.profile.period_type.unit != "bytes" && type.unit != "bytes" && type.name != "faults";
  if (!is_level && !comparison.is_absolute && lengths[0] > 0 && lengths[1] > 0)
    comparison.stretch = lengths[1] / lengths[0];

  std::vector<double> sums(runs.size());
  std::array<double, 2> means{};
  auto sample = comparison.profile.samples.begin();
  for (uint32_t run = 0; run < runs.size(); ++run) {
    const size_t side = run < comparison.runs[0] ? 0 : 1;
    const auto count = static_cast<double>(comparison.runs[side]);
    for (size_t own = 0; const double dispersion : dispersions(runs[run], type)) {
      const auto amount = static_cast<double>(sample++->values[index]);
      sums[run] += amount;
      comparison.changes.push_back({side == 0 ? amount / count : 0, side == 0 ? 0 : amount / count,
                                    std::abs(amount) * dispersion / count / count});
      comparison.pieces.push_back(comparison.is_sliced ? std::move(slices[side][own++])
                                                       : std::vector<Comparison::Piece>{{run, 1}});
      for (Comparison::Piece& piece : comparison.pieces.back()) piece.amount *= static_cast<float>(amount);
    }
    means[side] += sums[run] / count;
  }
  comparison.totals = {std::llround(means[0]), std::llround(means[1])};
  comparison.drift = drift_of(comparison, sums);
  comparison.scale = comparison.is_absolute || means[0] == 0 || means[1] == 0 ? 1 : means[1] / means[0];
  for (Change& change : comparison.changes) {
    if (change.before != 0)
      change = {comparison.scale * change.before, 0, comparison.scale * comparison.scale * change.variance};
  }
  return comparison;
}

static double whole_of(const Comparison& comparison) {
  return static_cast<double>(comparison.totals[1] != 0   ? comparison.totals[1]
                             : comparison.totals[0] != 0 ? comparison.totals[0]
                                                         : 1);
}

bool Comparison::is_noise(const Change& change) const {
  // A share varies less as it nears the whole.
  const double room = is_absolute ? 1 : std::max(0.0, 1 - (change.before + change.after) / 2 / whole_of(*this));
  const auto is_beyond = [&](double difference, double variance) {
    return std::abs(difference) > kSignificant * std::sqrt(variance) + 1e-9 * std::abs(change.after);
  };
  const double drifted = is_absolute ? drift * std::min(change.before, change.after) : 0;
  if (!is_beyond(change.difference(), change.variance * room + drifted * drifted)) return true;
  const double in_amount = change.after - change.before / scale * stretch;
  return !is_absolute && !judges_shares() &&
         (in_amount * change.difference() < 0 || !is_beyond(in_amount, change.variance));
}

std::string Comparison::amount_text(double amount) const {
  return is_absolute ? prof::amount_text(std::llround(amount), type)
                     : fmt::format("{:.1f}%", 100 * amount / whole_of(*this));
}

std::string Comparison::difference_text(const Change& change) const {
  const std::string size = amount_text(std::abs(change.difference()));
  return size == amount_text(0) ? size : (change.difference() < 0 ? '-' : '+') + size;
}

std::string_view Comparison::verdict(const Change& change) const {
  if (is_noise(change)) return "noise";
  return change.before == 0 ? "new" : change.after == 0 ? "gone" : "";
}

std::string Comparison::headline() const {
  const double growth = percent(totals[1], totals[0]) - 100;
  return fmt::format("{}: {} in {}, {} in {}{}; compared {}", type.name, prof::amount_text(totals[0], type), names[0],
                     prof::amount_text(totals[1], type), names[1],
                     totals[0] == 0 ? "" : fmt::format(" ({:+.1f}%)", growth), is_absolute ? "absolutely" : "by share");
}

Profile difference_profile(const Comparison& comparison) {
  Profile profile = comparison.profile;
  profile.value_types = {comparison.type};
  profile.facts = {};
  profile.wakers.clear();
  const CallTree tree(profile, FrameTable(profile, {.lines = true, .by_name_alone = true}));
  std::vector<double> left = tree.selves([&](size_t sample) { return comparison.changes[sample].difference(); });
  double carried = 0;  // So that many small amounts are not all rounded away.
  for (size_t index = 0; index < profile.samples.size(); ++index) {
    carried += std::exchange(left[tree.node_of(index)], 0);
    profile.samples[index].values = {std::llround(carried * (1 - 1e-12))};
    profile.samples[index].labels = profile.samples[index].waker =
        kNoIndex;  // It now stands for all the samples of its stack.
    carried -= static_cast<double>(profile.samples[index].values.front());
  }
  std::erase_if(profile.samples, [](const Sample& sample) { return sample.values.front() == 0; });
  return profile;
}

}  // namespace prof
