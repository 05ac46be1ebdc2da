// The one model. Every recording and every input becomes this, every transform rewrites it, and every output is written
// from it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/clock.h"
#include "core/base/walk_end.h"
#include "core/profile/heap_facts.h"
#include "core/profile/sample_log.h"
#include "core/profile/stack_table.h"

namespace prof {

// The labels that stand in a stack in place of a function.
constexpr std::string_view kIncompleteLabel = "[incomplete]";
constexpr std::string_view kUnknownMappingLabel = "[unknown mapping]";
constexpr std::string_view kStitchedLabel = "[stitched]";
constexpr std::string_view kWaitingLabel = "[waiting]";
constexpr std::string_view kLostLabel = "[lost]";
constexpr std::string_view kUnsampledLabel = "[unsampled]";

// The leaves of the stacks that end waits.
constexpr std::string_view kWakingLabel = "[waking]";
constexpr std::string_view kEarlierLabel = "[earlier]";  ///< The thread's last sample before it did.
constexpr std::string_view kOutsideLabel = "[timer, exit or outside]";

// Those that filters and views leave.
constexpr std::string_view kUnknownWakerLabel = "[unknown waker]";
constexpr std::string_view kBlockedLabel = "[blocked]";
constexpr std::string_view kRunnableLabel = "[waiting for a CPU]";
constexpr std::string_view kHiddenLabel = "[hidden]";
constexpr std::string_view kOtherLabel = "[other]";

// The paths of the binaries that stand for code in no file.
constexpr std::string_view kKernelPath = "[kernel]";
constexpr std::string_view kJitPath = "[jit]";

/// An index that refers to nothing.
constexpr uint32_t kNoIndex = UINT32_MAX;

/// Adds `item` to a table and returns its index.
template <class T>
uint32_t append(std::vector<T>& table, T item) {
  table.push_back(std::move(item));
  return static_cast<uint32_t>(table.size() - 1);
}

/// The index of `item` in a table that has each item once. `indexes` is for this function alone.
template <class T>
uint32_t intern(std::vector<T>& table, absl::flat_hash_map<T, uint32_t>& indexes, T item) {
  const auto [known, is_new] = indexes.try_emplace(item);
  if (is_new) known->second = append(table, std::move(item));
  return known->second;
}

struct ValueType {
  std::string name;
  std::string unit;

  /// The unit of counts that came with fractions.
  static constexpr std::string_view kMillionths = "millionths";

  /// How many of a stored value make one.
  double scale() const { return unit == kMillionths ? 1e6 : 1; }
  std::string_view shown_unit() const { return unit == kMillionths ? std::string_view("count") : unit; }
  /// For programs to read.
  std::string plain_text(int64_t amount) const;
  friend bool operator==(const ValueType&, const ValueType&) = default;
};

/// A file's executable part, at its link-time addresses: one for all the processes that mapped it.
struct Binary {
  std::string path;
  std::string build_id;  ///< In hexadecimal.
  uint64_t start = 0;
  uint64_t limit = 0;
  uint64_t file_offset = 0;  ///< Of `start`.
  bool has_symbols = false;  ///< A full table of them was read, in the file or in a debug file.
};

struct Function {
  std::string name;
  /// The symbol as the compiler or runtime wrote it. Empty for a label, and for code that has no name.
  std::string system_name;
  std::string file;
  uint32_t start_line = 0;  ///< 0 if unknown.
};

struct Line {
  uint32_t function = 0;
  uint32_t number = 0;  ///< 0 if unknown.
};

struct Location {
  uint32_t binary = kNoIndex;
  uint64_t address = 0;
  std::vector<Line> lines;  ///< Innermost first; all but the last were inlined. Never empty.
};

/// Whether both are the same single frame. Neighbouring locations often are, and then the first stands for both.
inline bool is_shown_alike(const Location& location, const Location* other) {
  return other != nullptr && location.binary == other->binary && location.lines.size() == 1 &&
         other->lines.size() == 1 && location.lines[0].function == other->lines[0].function &&
         location.lines[0].number == other->lines[0].number;
}

struct Thread {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string process_name;
  std::string name;       ///< The kernel's.
  std::string full_name;  ///< Its runtime's, if that is known and is another.

  /// For people to read.
  const std::string& best_name() const { return full_name.empty() ? name : full_name; }
  friend bool operator==(const Thread&, const Thread&) = default;
  template <class H>
  friend H AbslHashValue(H hash, const Thread& thread) {
    return H::combine(std::move(hash), thread.pid, thread.tid, thread.process_name, thread.name, thread.full_name);
  }
};

/// A mark on a sample, by the user or by another producer. It has a text or a number.
struct Label {
  std::string key;
  std::string text;
  int64_t number = 0;
  std::string unit;
};

/// The sum of the samples that have all of this in common. The log tells them apart.
struct Sample {
  uint32_t stack = StackTable::kEmpty;
  std::vector<int64_t> values;  ///< One for each of the profile's value types.
  uint32_t thread = 0;
  WalkEnd end = WalkEnd::kWhole;
  Stitch stitch = Stitch::kNone;
  uint32_t labels = kNoIndex;  ///< Those that it has besides the run's, in the profile's `label_sets`.
  uint32_t waker = kNoIndex;   ///< Of a wait, in the profile's `wakers`.
  std::vector<HeapPoint> heap_points;
};

/// Where a thread was when it ended another's wait.
struct Waker {
  uint32_t stack = StackTable::kEmpty;
  uint32_t thread = 0;
  WalkEnd end = WalkEnd::kWhole;

  friend bool operator==(const Waker&, const Waker&) = default;
  template <class H>
  friend H AbslHashValue(H hash, const Waker& waker) {
    return H::combine(std::move(hash), waker.stack, waker.thread, waker.end);
  }
};

/// A stretch of time that the target has named, such as a request.
struct NamedSpan {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  std::string name;
  int32_t pid = 0;  ///< 0 if it is not known whose it is.
  int32_t tid = 0;
};
/// A profile holds no more.
constexpr size_t kMostSpans = 1 << 21;

/// Keeps a list of samples free of repeats.
class SampleIndex {
 public:
  /// Adds `sample` to the one that is like it, or to the list. Returns its index.
  uint32_t add(std::vector<Sample>& samples, Sample sample);

 private:
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t, uint32_t, WalkEnd, Stitch>, uint32_t> known_;
};

/// The sampler of a profile that was made from a perf.data.
constexpr std::string_view kPerfRecordSampler = "perf record";

struct Circumstances;

/// What is known about the run besides its samples.
struct RunFacts {
  std::vector<std::string> command;  ///< Empty after an attach.
  std::vector<int32_t> pids;
  std::string event;
  int64_t frequency = 0;  ///< 0 if samples were taken at a fixed count of events.
  int64_t stack_size = 0;
  bool kernel_sampled = false;
  Nanoseconds cpu_time = 0;  ///< By the kernel's count, sampled or not. 0 if the event is not the CPU clock.
  std::optional<int32_t> exit_status;
  std::vector<std::string> warnings;
  std::vector<std::string> hints;  ///< How to get more out of another run.
  std::string sampler;
  int64_t stop_frequency = 0;  ///< If an interpreter's threads were stopped, beside that sampler.
  bool has_wakers = false;
  Nanoseconds monotonic_start = 0;  ///< The profile's start on CLOCK_MONOTONIC; 0 if that is not known.
  std::optional<HeapFacts> heap;
  std::string scope;                                   ///< The cgroup or the machine, if the recording is of one.
  std::map<std::string, std::string> labels;           ///< The user's.
  std::shared_ptr<const Circumstances> circumstances;  ///< Null if they are not known.
};

struct Profile {
  std::vector<ValueType> value_types;
  std::string default_value;  ///< Empty for the usual one.
  ValueType period_type;
  int64_t period = 0;
  Nanoseconds start_time = 0;  ///< Since the Unix epoch.
  Nanoseconds duration = 0;
  RunFacts facts;
  // These are not stored.
  std::string source;          ///< The file that it was read from.
  bool needs_names = false;    ///< Its addresses are a process's, and its binaries that process's mappings.
  bool was_annotated = false;  ///< It came from folded stacks with marks, which are to stay.
  bool is_excerpt = false;     ///< Filters have dropped samples, so the facts are of more than it holds.

  std::vector<Binary> binaries;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<Thread> threads;
  std::vector<std::vector<Label>> label_sets;
  StackTable stacks;  ///< Of locations, with the labels such as [incomplete] among them.
  std::vector<Sample> samples;
  std::optional<SampleLog> log;  ///< Its times count from the start. Empty if they are not known.
  std::vector<Waker> wakers;
  std::vector<NamedSpan> spans;  ///< Their times count from the start too.

  /// Calls `visit` with the stack of each sample and of each waker, which it may change.
  template <class Visit>
  void for_each_stack(Visit visit) {
    for (Sample& sample : samples) visit(sample.stack);
    for (Waker& waker : wakers) visit(waker.stack);
  }
  /// The name of the stack's leaf if that is a label; else empty.
  std::string_view label_of(uint32_t stack) const;
  /// Of the time axis, which takes in pauses.
  Nanoseconds end_time() const;
  /// The locations of a sample, from its leaf.
  StackTable::Frames locations_of(const Sample& sample) const { return stacks.frames(sample.stack); }
  /// The last of those; kNoIndex if there is none.
  uint32_t outermost_of(const Sample& sample) const;
  /// By location, the sum of the first value over all the frames that are at it.
  std::vector<double> uses_of_locations() const;
  /// A new location that stands for `label`.
  uint32_t add_label(std::string_view label);
  /// Drops the samples whose index is false in `is_kept`, and their times. Returns whether there were any.
  bool keep_samples(const std::vector<bool>& is_kept);

  /// The index of the value called `name`; of the default one if `name` is empty. Throws Error if there is none.
  size_t value_index(std::string_view name) const;

  /// The path of the location's binary; empty if it has none.
  std::string_view path_of(const Location& location) const {
    return location.binary == kNoIndex ? std::string_view{} : binaries[location.binary].path;
  }

  /// Whether the function that holds the location has a name of its own.
  bool is_named(const Location& location) const {
    return !functions[location.lines.back().function].system_name.empty();
  }

  /// Whether the location is a remark about the sample, such as [incomplete], and not code.
  bool is_remark(const Location& location) const;
};

}  // namespace prof
