#include "core/profile/transform/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/profile/circumstances.h"

namespace prof {
namespace {

double magnitude(const Profile& profile, size_t value) {
  double sum = 0;
  for (const Sample& sample : profile.samples) sum += std::abs(static_cast<double>(sample.values[value]));
  return sum;
}

/// Whole counts become millionths where the other profile has those.
void match_precision(Profile& profile, const Profile& other) {
  for (size_t value = 0; value < profile.value_types.size(); ++value) {
    const ValueType finer{profile.value_types[value].name, std::string(ValueType::kMillionths)};
    if (profile.value_types[value].unit != "count" || std::ranges::count(other.value_types, finer) == 0 ||
        magnitude(profile, value) > 1e12)
      continue;
    profile.value_types[value] = finer;
    for (Sample& sample : profile.samples) sample.values[value] *= 1'000'000;
  }
}

void keep_values(Profile& profile, const std::vector<ValueType>& types) {
  if (profile.value_types == types) return;
  for (Sample& sample : profile.samples) {
    std::vector<int64_t> kept;
    kept.reserve(types.size());
    for (const ValueType& type : types) kept.push_back(sample.values[profile.value_index(type.name)]);
    sample.values = std::move(kept);
  }
  profile.value_types = types;
}

void match_values(Profile& sum, Profile& more, std::string_view value) {
  match_precision(sum, more);
  match_precision(more, sum);
  const ValueType ours = sum.value_types[sum.value_index(value)];
  const bool has_value = std::ranges::count(more.value_types, value, &ValueType::name) > 0;
  const ValueType theirs = more.value_types[more.value_index(has_value ? value : "")];
  if (std::ranges::count(more.value_types, ours) == 0 || std::ranges::count(sum.value_types, theirs) == 0) {
    throw Error(
        fmt::format("it measures {} ({}), and the other {} ({})", theirs.name, theirs.unit, ours.name, ours.unit),
        "give profiles of one kind");
  }
  std::vector<ValueType> shared = sum.value_types;
  std::erase_if(shared, [&](const ValueType& type) { return std::ranges::count(more.value_types, type) == 0; });
  // Samples taken at different rates do not weigh the same.
  const bool has_weight =
      sum.period != more.period && ours.name == "samples" && std::ranges::count(shared, sum.period_type) > 0;
  sum.default_value = has_weight ? sum.period_type.name : ours.name;
  keep_values(sum, shared);
  keep_values(more, shared);
  for (size_t index = 0; index < shared.size(); ++index) {
    if (magnitude(sum, index) + magnitude(more, index) > 9e18)
      throw Error("the sum of the values overflows", "give fewer profiles");
  }
}

/// Folded stacks do not say that their first frame is a process, but a profile that has one of that name does.
void recognise_processes(Profile& profile, const Profile& other) {
  if (profile.threads.size() != 1 || !profile.threads.front().process_name.empty()) return;
  std::map<std::string_view, uint32_t> threads;
  for (const Thread& thread : other.threads) threads[thread.process_name] = kNoIndex;
  for (Sample& sample : profile.samples) {
    if (sample.locations.size() < 2) continue;
    const auto found =
        threads.find(profile.functions[profile.locations[sample.locations.back()].lines.back().function].name);
    if (found == threads.end()) continue;
    if (found->second == kNoIndex)
      found->second = append(profile.threads, Thread{.process_name = std::string(found->first)});
    sample.thread = found->second;
    sample.locations.pop_back();
  }
}

template <class T>
uint32_t move_all(std::vector<T>& to, std::vector<T>& from) {
  const auto offset = static_cast<uint32_t>(to.size());
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
  return offset;
}

int64_t saturated_sum(int64_t a, int64_t b) { return __builtin_add_overflow(a, b, &a) ? INT64_MAX : a; }

/// Gives each sample those of the run's labels that the other run lacks.
void hand_down_labels(Profile& profile, const RunFacts& other) {
  std::vector<Label> own;
  for (const auto& label : profile.facts.labels) {
    if (std::ranges::count(other.labels, label) == 0) own.push_back({label.first, label.second});
  }
  if (own.empty()) return;
  for (std::vector<Label>& set : profile.label_sets) set.insert(set.end(), own.begin(), own.end());
  const uint32_t alone = append(profile.label_sets, std::move(own));
  for (Sample& sample : profile.samples) {
    if (sample.labels == kNoIndex) sample.labels = alone;
  }
}

/// Advice must then suit both runs.
Circumstances combined(Circumstances sum, const Circumstances& more) {
  for (const auto member :
       {&Circumstances::tasks_ended, &Circumstances::exit_time, &Circumstances::stolen, &Circumstances::preempted})
    sum.*member = saturated_sum(sum.*member, more.*member);
  sum.is_root |= more.is_root;
  sum.jvm_keeps_frame_pointers |= more.jvm_keeps_frame_pointers;
  sum.runtimes.insert(more.runtimes.begin(), more.runtimes.end());
  sum.busy_children.clear();
  return sum;
}

}  // namespace

void merge(Profile& sum, Profile more, std::string_view value) {
  match_values(sum, more, value);
  recognise_processes(sum, more);
  recognise_processes(more, sum);
  hand_down_labels(sum, more.facts);
  hand_down_labels(more, sum.facts);
  const uint32_t label_sets = move_all(sum.label_sets, more.label_sets);
  const uint32_t binaries = move_all(sum.binaries, more.binaries);
  const uint32_t functions = move_all(sum.functions, more.functions);
  const uint32_t threads = move_all(sum.threads, more.threads);
  for (Location& location : more.locations) {
    if (location.binary != kNoIndex) location.binary += binaries;
    for (Line& line : location.lines) line.function += functions;
  }
  const uint32_t locations = move_all(sum.locations, more.locations);
  for (Sample& sample : more.samples) {
    sample.thread += threads;
    if (sample.labels != kNoIndex) sample.labels += label_sets;
    for (uint32_t& location : sample.locations) location += locations;
  }
  move_all(sum.samples, more.samples);

  sum.was_annotated |= more.was_annotated;
  sum.duration = saturated_sum(sum.duration, more.duration);
  sum.start_time = std::min(sum.start_time, more.start_time);
  merge_facts(sum.facts, std::move(more.facts));
}

void merge_facts(RunFacts& sum, RunFacts more) {
  sum.cpu_time = saturated_sum(sum.cpu_time, more.cpu_time);
  if (sum.command != more.command) sum.command.clear();
  if (sum.event != more.event) sum.event.clear();
  move_all(sum.pids, more.pids);
  std::ranges::sort(sum.pids);
  sum.pids.erase(std::unique(sum.pids.begin(), sum.pids.end()), sum.pids.end());
  sum.exit_status.reset();
  sum.heap.reset();
  if (sum.circumstances || more.circumstances)
    sum.circumstances = std::make_shared<Circumstances>(combined(circumstances_of(sum), circumstances_of(more)));
  if (sum.scope != more.scope) sum.scope.clear();
  std::erase_if(sum.labels, [&](const auto& label) { return std::ranges::count(more.labels, label) == 0; });
}

}  // namespace prof
