#include "core/profile/transform/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/profile/circumstances.h"
#include "core/profile/transform/rewrite.h"
#include "core/profile/transform/spans.h"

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
}

/// Folded stacks do not say that their first frame is a process, but a profile that has one of that name does. Returns
/// whether it has changed any.
bool recognise_processes(Profile& profile, const Profile& other) {
  if (profile.threads.size() != 1 || !profile.threads.front().process_name.empty()) return false;
  std::map<std::string_view, uint32_t> threads;
  for (const Thread& thread : other.threads) threads[thread.process_name] = kNoIndex;
  if (threads.erase(""); threads.empty()) return false;
  const auto process_at = [&](uint32_t location) {
    return threads.find(profile.functions[profile.locations[location].lines.back().function].name);
  };
  for (Sample& sample : profile.samples) {
    if (profile.stacks[sample.stack].parent == StackTable::kEmpty) continue;
    const auto found = process_at(profile.outermost_of(sample));
    if (found == threads.end()) continue;
    if (found->second == kNoIndex)
      found->second = append(profile.threads, Thread{.process_name = std::string(found->first)});
    sample.thread = found->second;
  }
  rewrite_stacks(profile, [&](std::vector<uint32_t>& locations) {
    if (locations.size() > 1 && process_at(locations.back()) != threads.end()) locations.back() = kNoIndex;
  });
  return profile.threads.size() > 1;
}

/// Moves what `table` lacks of `items` into it, and returns the index there of each.
template <class T, class Indexes, class KeyOf>
std::vector<uint32_t> take_all(std::vector<T>& table, Indexes& indexes, std::vector<T>& items, KeyOf key_of) {
  std::vector<uint32_t> places;
  places.reserve(items.size());
  for (T& item : items) {
    const auto [known, is_new] = indexes.try_emplace(key_of(item));
    if (is_new) known->second = append(table, std::move(item));
    places.push_back(known->second);
  }
  return places;
}

int64_t saturated_sum(int64_t a, int64_t b) { return __builtin_add_overflow(a, b, &a) ? INT64_MAX : a; }

/// Gives each sample those of the run's labels that the other run lacks. Returns whether there are any.
bool hand_down_labels(Profile& profile, const RunFacts& other) {
  std::vector<Label> own;
  for (const auto& label : profile.facts.labels) {
    if (std::ranges::count(other.labels, label) == 0) own.push_back({label.first, label.second});
  }
  if (own.empty()) return false;
  for (std::vector<Label>& set : profile.label_sets) set.insert(set.end(), own.begin(), own.end());
  const uint32_t alone = append(profile.label_sets, std::move(own));
  for (Sample& sample : profile.samples) {
    if (sample.labels == kNoIndex) sample.labels = alone;
  }
  return true;
}

/// Advice must then suit both runs.
Circumstances combined(Circumstances sum, const Circumstances& more) {
  for (const auto member :
       {&Circumstances::tasks_ended, &Circumstances::exit_time, &Circumstances::stolen, &Circumstances::preempted})
    sum.*member = saturated_sum(sum.*member, more.*member);
  sum.is_root |= more.is_root;
  sum.jvm_keeps_frame_pointers |= more.jvm_keeps_frame_pointers;
  sum.jvm_was_read |= more.jvm_was_read;
  sum.runtimes.insert(more.runtimes.begin(), more.runtimes.end());
  sum.busy_children.clear();
  return sum;
}

}  // namespace

std::vector<uint32_t> ProfileSum::take_locations(Profile& more) {
  const std::vector<uint32_t> binaries = take_all(
      sum_.binaries, indexes_.binaries, more.binaries,
      [](const Binary& binary) { return std::tuple(binary.path, binary.build_id, binary.start, binary.limit); });
  for (size_t index = 0; index < binaries.size(); ++index)
    sum_.binaries[binaries[index]].has_symbols |= more.binaries[index].has_symbols;
  const std::vector<uint32_t> functions =
      take_all(sum_.functions, indexes_.functions, more.functions, [](const Function& function) {
        return std::tuple(function.name, function.system_name, function.file, function.start_line);
      });
  for (Location& location : more.locations) {
    if (location.binary != kNoIndex) location.binary = binaries[location.binary];
    for (Line& line : location.lines) line.function = functions[line.function];
  }
  return take_all(sum_.locations, indexes_.locations, more.locations, [](const Location& location) {
    std::vector<uint64_t> key{location.binary, location.address};
    for (const Line& line : location.lines) key.push_back(uint64_t{line.function} << 32 | line.number);
    return key;
  });
}

void ProfileSum::take_samples(Profile more, Nanoseconds shift) {
  const std::vector<uint32_t> locations = take_locations(more);
  const std::vector<uint32_t> threads = take_all(sum_.threads, indexes_.threads, more.threads, std::identity{});
  const std::vector<uint32_t> label_sets =
      take_all(sum_.label_sets, indexes_.label_sets, more.label_sets, [](const std::vector<Label>& set) {
        decltype(indexes_.label_sets)::key_type key;
        for (const Label& label : set) key.emplace_back(label.key, label.text, label.number, label.unit);
        return key;
      });
  StackRewriter rewriter(more.stacks, sum_.stacks);
  std::vector<uint32_t> rows;
  more.for_each_stack([&](uint32_t& stack) {
    stack = rewriter.rewrite(stack, [&](uint32_t parent, uint32_t node) {
      return sum_.stacks.child(parent, locations[more.stacks[node].frame], more.stacks[node].is_seam);
    });
  });
  for (Waker& waker : more.wakers) waker.thread = threads[waker.thread];
  const std::vector<uint32_t> wakers = take_all(sum_.wakers, indexes_.wakers, more.wakers, std::identity{});
  for (Sample& sample : more.samples) {
    sample.heap_points.clear();  // Each run has steps of its own.
    if (sample.waker != kNoIndex) sample.waker = wakers[sample.waker];
    sample.thread = threads[sample.thread];
    if (sample.labels != kNoIndex) sample.labels = label_sets[sample.labels];
    rows.push_back(samples_ == Samples::kApart ? append(sum_.samples, std::move(sample))
                                               : indexes_.samples.add(sum_.samples, std::move(sample)));
  }
  if (!more.log) sum_.log.reset();
  if (!sum_.log) return;
  sum_.log->allow_step(more.log->step());
  for (const SampleLog::Entry& entry : more.log->entries()) sum_.log->add(entry, rows[entry.row], shift);
  shift_spans(more.spans, shift);
  more.spans.resize(std::min(more.spans.size(), kMostSpans - std::min(sum_.spans.size(), kMostSpans)));
  std::ranges::move(more.spans, std::back_inserter(sum_.spans));
}

void ProfileSum::index_afresh() {
  indexes_ = {};
  Profile content{.log = std::exchange(sum_.log, SampleLog())};
  content.binaries.swap(sum_.binaries);
  content.functions.swap(sum_.functions);
  content.locations.swap(sum_.locations);
  content.threads.swap(sum_.threads);
  content.label_sets.swap(sum_.label_sets);
  content.samples.swap(sum_.samples);
  content.wakers.swap(sum_.wakers);
  std::swap(content.stacks, sum_.stacks);
  take_samples(std::move(content), 0);
}

void ProfileSum::add(Profile more, std::string_view value) {
  // Far beyond any real date, and far from overflow.
  more.start_time = std::clamp<Nanoseconds>(more.start_time, 0, INT64_MAX / 2);
  earliest_start_ = std::min(earliest_start_, more.start_time);
  if (++count_ == 1) {
    sum_ = std::move(more);
    return;
  }
  const std::vector<ValueType> types = sum_.value_types;
  match_values(sum_, more, value);
  if (types != sum_.value_types) magnitudes_.clear();
  for (size_t index = 0; index < sum_.value_types.size(); ++index) {
    if (index == magnitudes_.size()) magnitudes_.push_back(magnitude(sum_, index));
    magnitudes_[index] += magnitude(more, index);
    if (magnitudes_[index] > 9e18) throw Error("the sum of the values overflows", "give fewer profiles");
  }
  if (sum_.start_time == 0 || more.start_time == 0) more.log.reset();  // They have no axis in common.
  const bool has_new_threads = recognise_processes(sum_, more);
  recognise_processes(more, sum_);
  const bool has_new_labels = hand_down_labels(sum_, more.facts);
  hand_down_labels(more, sum_.facts);
  if (count_ == 2 || has_new_threads || has_new_labels) index_afresh();
  sum_.was_annotated |= more.was_annotated;
  sum_.duration = saturated_sum(sum_.duration, more.duration);
  merge_facts(sum_.facts, std::move(more.facts));
  const Nanoseconds shift = more.start_time - sum_.start_time;
  take_samples(std::move(more), shift);
}

Profile ProfileSum::result() && {
  if (sum_.log) sum_.log->shift(sum_.start_time - earliest_start_);
  if (!sum_.log) sum_.spans.clear();
  shift_spans(sum_.spans, sum_.start_time - earliest_start_);
  sort_spans(sum_.spans);
  sum_.start_time = earliest_start_;
  return std::move(sum_);
}

void merge_facts(RunFacts& sum, RunFacts more) {
  sum.cpu_time = saturated_sum(sum.cpu_time, more.cpu_time);
  if (sum.command != more.command) sum.command.clear();
  if (sum.event != more.event) sum.event.clear();
  sum.pids.insert(sum.pids.end(), more.pids.begin(), more.pids.end());
  std::ranges::sort(sum.pids);
  sum.pids.erase(std::unique(sum.pids.begin(), sum.pids.end()), sum.pids.end());
  sum.has_wakers |= more.has_wakers;
  sum.monotonic_start = std::min(sum.monotonic_start, more.monotonic_start);
  sum.exit_status.reset();
  sum.heap.reset();
  if (sum.circumstances || more.circumstances)
    sum.circumstances = std::make_shared<Circumstances>(combined(circumstances_of(sum), circumstances_of(more)));
  if (sum.scope != more.scope) sum.scope.clear();
  std::erase_if(sum.labels, [&](const auto& label) { return std::ranges::count(more.labels, label) == 0; });
}

}  // namespace prof
