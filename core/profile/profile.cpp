#include "core/profile/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/profile/circumstances.h"

namespace prof {

std::string ValueType::plain_text(int64_t amount) const {
  if (unit != kMillionths) return std::to_string(amount);
  std::string text =
      fmt::format("{}{}.{:06}", amount < 0 ? "-" : "", std::abs(amount / 1'000'000), std::abs(amount % 1'000'000));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

const Circumstances& circumstances_of(const RunFacts& facts) {
  static const Circumstances unknown;
  return facts.circumstances ? *facts.circumstances : unknown;
}

size_t Profile::value_index(std::string_view name) const {
  if (name.empty() && std::ranges::count(value_types, default_value, &ValueType::name) > 0) name = default_value;
  if (name.empty()) {
    // pprof's default is the last value; for CPU time, whole sample counts read better than nanoseconds.
    return value_types.front().name == "samples" && value_types.back().name == "cpu" ? 0 : value_types.size() - 1;
  }
  const auto found = std::ranges::find(value_types, name, &ValueType::name);
  if (found != value_types.end()) return static_cast<size_t>(found - value_types.begin());
  std::string known;
  for (const ValueType& type : value_types) known += (known.empty() ? "" : ", ") + type.name;
  throw Error("this profile has no value '" + std::string(name) + "'", "give --value one of: " + known);
}

uint32_t Profile::outermost_of(const Sample& sample) const {
  uint32_t outermost = kNoIndex;
  for (const uint32_t location : locations_of(sample)) outermost = location;
  return outermost;
}

std::vector<double> Profile::uses_of_locations() const {
  std::vector<double> totals(stacks.size());
  for (const Sample& sample : samples) totals[sample.stack] += static_cast<double>(sample.values.front());
  std::vector<double> uses(locations.size());
  for (auto stack = static_cast<uint32_t>(stacks.size() - 1); stack != StackTable::kEmpty; --stack) {
    uses[stacks[stack].frame] += totals[stack];
    totals[stacks[stack].parent] += totals[stack];
  }
  return uses;
}

uint32_t Profile::add_label(std::string_view label) {
  return append(locations, Location{.lines = {{append(functions, Function{.name = std::string(label)})}}});
}

bool Profile::keep_samples(const std::vector<bool>& is_kept) {
  if (std::ranges::count(is_kept, false) == 0) return false;
  std::vector<uint32_t> rows;
  rows.reserve(samples.size());
  for (std::vector<Sample> old = std::exchange(samples, {}); Sample & sample : old)
    rows.push_back(is_kept[rows.size()] ? append(samples, std::move(sample)) : kNoIndex);
  if (log) log->renumber(rows);
  return true;
}

uint32_t SampleIndex::add(std::vector<Sample>& samples, Sample sample) {
  const auto [known, is_new] =
      known_.try_emplace({sample.stack, sample.thread, sample.labels, sample.waker, sample.end, sample.stitch});
  if (is_new) return known->second = append(samples, std::move(sample));
  std::vector<int64_t>& sum = samples[known->second].values;
  std::ranges::transform(sum, sample.values, sum.begin(), std::plus{});
  std::ranges::copy(sample.heap_points, std::back_inserter(samples[known->second].heap_points));
  return known->second;
}

bool Profile::is_remark(const Location& location) const {
  if (location.binary != kNoIndex) return false;
  const std::string& name = functions[location.lines.back().function].name;
  constexpr std::array kRemarks{kIncompleteLabel, kLostLabel,         kUnsampledLabel, kHiddenLabel,  kOtherLabel,
                                kStitchedLabel,   kWaitingLabel,      kWakingLabel,    kEarlierLabel, kOutsideLabel,
                                kBlockedLabel,    kUnknownWakerLabel, kRunnableLabel};
  return std::ranges::find(kRemarks, name) != kRemarks.end();
}

std::string_view Profile::label_of(uint32_t stack) const {
  if (stack == StackTable::kEmpty || !is_remark(locations[stacks[stack].frame])) return {};
  return functions[locations[stacks[stack].frame].lines.back().function].name;
}

Nanoseconds Profile::end_time() const {
  Nanoseconds end = std::max<Nanoseconds>(duration, 0);
  if (!log) return end;
  for (const SampleLog::Entry& entry : log->entries()) end = std::max(end, entry.time);
  return end;
}

}  // namespace prof
