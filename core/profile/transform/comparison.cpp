#include "core/profile/transform/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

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

}  // namespace

Comparison compare(Profile before, Profile after, std::string_view value, std::optional<bool> is_absolute) {
  before.log.reset();
  after.log.reset();
  match_programs(before, after);
  ProfileSum both(ProfileSum::Samples::kApart);
  both.add(before, value);
  both.add(after, value);
  Comparison comparison{.profile = std::move(both).result()};
  const size_t index = comparison.profile.value_index(value);
  comparison.type = comparison.profile.value_types[index];
  comparison.is_absolute = is_absolute.value_or(comparison.type.name.starts_with("inuse_"));

  const std::vector<Sample>& samples = comparison.profile.samples;
  const size_t split = before.samples.size();
  for (size_t sample = 0; sample < samples.size(); ++sample)
    comparison.totals[sample < split ? 0 : 1] += samples[sample].values[index];
  const auto [old_total, new_total] = comparison.totals;
  const double scale = comparison.is_absolute || old_total == 0 || new_total == 0
                           ? 1
                           : static_cast<double>(new_total) / static_cast<double>(old_total);
  for (const Profile* side : {&before, &after}) {
    for (const double dispersion : dispersions(*side, comparison.type)) {
      const auto amount = static_cast<double>(samples[comparison.changes.size()].values[index]);
      const double variance = std::abs(amount) * dispersion;
      comparison.changes.push_back(side == &before ? Change{scale * amount, 0, scale * scale * variance}
                                                   : Change{0, amount, variance});
    }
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
  return std::abs(change.difference()) <=
         kSignificant * std::sqrt(change.variance * room) + 1e-9 * std::abs(change.after);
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
  const CallTree tree(profile, FrameTable(profile, {.lines = true, .by_name_alone = true}));
  std::vector<double> left = tree.selves([&](size_t sample) { return comparison.changes[sample].difference(); });
  double carried = 0;  // So that many small amounts are not all rounded away.
  for (size_t index = 0; index < profile.samples.size(); ++index) {
    carried += std::exchange(left[tree.node_of(index)], 0);
    profile.samples[index].values = {std::llround(carried * (1 - 1e-12))};
    profile.samples[index].labels = kNoIndex;  // It now stands for all the samples of its stack.
    carried -= static_cast<double>(profile.samples[index].values.front());
  }
  std::erase_if(profile.samples, [](const Sample& sample) { return sample.values.front() == 0; });
  return profile;
}

}  // namespace prof
