#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "core/base/text.h"
#include "core/profile/transform/merge.h"
#include "core/profile/transform/spans.h"
#include "formats/pprof/facts_json.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/message.h"
#include "formats/pprof/pprof.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/times.h"

namespace prof {
namespace {

using namespace pprof;

/// The file's ids of one kind, which may be any numbers, to table indexes.
class Ids {
 public:
  explicit Ids(const char* kind) : kind_(kind) {}

  void add(uint64_t id, uint32_t index) {
    if (id == in_order_.size() + 1 && indexes_.empty()) return in_order_.push_back(index);
    if (id <= in_order_.size() || !indexes_.try_emplace(id, index).second)
      reject(fmt::format("it is corrupt: a {} has a bad id", kind_));
  }

  uint32_t at(uint64_t id) const {
    if (id - 1 < in_order_.size()) return in_order_[id - 1];
    const auto found = indexes_.find(id);
    if (found == indexes_.end()) reject(fmt::format("it is corrupt: {} {} is used but not defined", kind_, id));
    return found->second;
  }

 private:
  const char* kind_;
  std::vector<uint32_t> in_order_;  ///< For as long as they count up from 1.
  absl::flat_hash_map<uint64_t, uint32_t> indexes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes), budget_(kLargestProfile + 4 * bytes.size()) {}

  // Fields come in any order, so each kind is read in a pass of its own, after those that it refers to.
  Profile read() && {
    each(ProfileField::kString, [&](std::string_view text) { strings_.push_back(text); });
    read_header();
    if (profile_.value_types.empty()) reject("it is not a pprof profile");
    totals_.resize(profile_.value_types.size());
    each(ProfileField::kMapping, [&](std::string_view bytes) { read_binary(bytes); });
    each(ProfileField::kFunction, [&](std::string_view bytes) { read_function(bytes); });
    each(ProfileField::kLocation, [&](std::string_view bytes) { read_location(bytes); });
    each(ProfileField::kSample, [&](std::string_view bytes) { read_sample(bytes); });
    read_log();
    if (profile_.log) each(ProfileField::kSpans, [&](std::string_view bytes) { read_spans(bytes); });
    correct_cpu_time();
    return std::move(profile_);
  }

 private:
  /// A few bytes of the file can stand for a large structure, or for a long string once more.
  void spend(size_t bytes) {
    if (bytes > budget_)
      throw Error("it would take far more memory than a real profile of its size", "check where it came from");
    budget_ -= bytes;
  }

  template <class Take>
  void each(ProfileField field, Take take) {
    constexpr size_t kEntrySize = 64;
    for (Message<ProfileField> in(bytes_); in.next();) {
      if (in.field() != field) continue;
      spend(kEntrySize);
      take(in.bytes());
    }
  }

  std::string_view raw_text(uint64_t index) const {
    if (index >= strings_.size()) reject(fmt::format("it is corrupt or cut short: string {} is missing", index));
    return strings_[index];
  }

  std::string text(uint64_t index) {
    spend(raw_text(index).size());
    return printable(raw_text(index));
  }

  ValueType read_value_type(std::string_view bytes) {
    ValueType type;
    for (Message<ValueTypeField> in(bytes); in.next();) {
      if (in.field() == ValueTypeField::kType) type.name = text(in.number());
      if (in.field() == ValueTypeField::kUnit) type.unit = text(in.number());
    }
    return type;
  }

  void read_header() {
    each(ProfileField::kSampleType,
         [&](std::string_view bytes) { profile_.value_types.push_back(read_value_type(bytes)); });
    const auto read_comment = [&](uint64_t index) {
      spend(raw_text(index).size());
      std::optional<RunFacts> facts = read_facts(raw_text(index), with_symbols_);
      if (!facts) return;
      // `go tool pprof` keeps the comment of each profile that it merges.
      if (std::exchange(is_own_, true)) return merge_facts(profile_.facts, std::move(*facts));
      profile_.facts = std::move(*facts);
    };
    for (Message<ProfileField> in(bytes_); in.next();) {
      switch (in.field()) {
        case ProfileField::kPeriodType: profile_.period_type = read_value_type(in.bytes()); break;
        case ProfileField::kPeriod: profile_.period = static_cast<int64_t>(in.number()); break;
        case ProfileField::kTime: profile_.start_time = static_cast<int64_t>(in.number()); break;
        case ProfileField::kDuration: profile_.duration = static_cast<int64_t>(in.number()); break;
        case ProfileField::kDefaultType: profile_.default_value = text(in.number()); break;
        case ProfileField::kComment: in.numbers(read_comment); break;
        default: break;
      }
    }
  }

  /// Another tool may have kept the times, and changed the samples that they are of.
  void read_log() {
    if (!is_own_) return;
    std::optional<uint32_t> rows = 0;
    each(ProfileField::kTimes, [&](std::string_view bytes) {
      if (rows)
        rows = read_times(bytes, *rows, profile_.samples.size(), profile_.log ? *profile_.log : profile_.log.emplace());
    });
    if (rows != profile_.samples.size()) profile_.log.reset();
  }

  /// Calls `take` with each `Count` of the packed signed numbers.
  template <size_t Count, class Take>
  void each_group(std::string_view packed, Take take) {
    const char* end = packed.data() + packed.size();
    for (const char* next = packed.data(); next != end;) {
      std::array<int64_t, Count> group{};
      for (int64_t& number : group) number = protozero::decode_zigzag64(protozero::decode_varint(&next, end));
      take(group);
    }
  }

  void read_spans(std::string_view bytes) {
    Nanoseconds start = 0;
    each_group<5>(bytes, [&](const std::array<int64_t, 5>& numbers) {
      const auto [gap, length, name, pid, tid] = numbers;
      if (__builtin_add_overflow(start, gap, &start) || start < -kLatestSpan || start > kLatestSpan || length < 0 ||
          length > kLatestSpan - start || profile_.spans.size() >= kMostSpans)
        reject("it is corrupt: its spans cannot be read");
      profile_.spans.push_back({start, start + length, text(static_cast<uint64_t>(name)), static_cast<int32_t>(pid),
                                static_cast<int32_t>(tid)});
    });
  }

  void read_heap_points(std::string_view bytes, Sample& sample) {
    each_group<2>(bytes, [&](const std::array<int64_t, 2>& numbers) {
      spend(sizeof(HeapPoint));
      sample.heap_points.push_back(
          {static_cast<HeapPoint::Kind>(numbers[0] >> 8 & 3), static_cast<uint8_t>(numbers[0]), numbers[1]});
    });
  }

  /// A merge by another tool may hold samples that no comment speaks of: it keeps equal comments once.
  void correct_cpu_time() {
    const auto cpu = std::ranges::find(profile_.value_types, "cpu", &ValueType::name);
    if (profile_.facts.cpu_time <= 0 || cpu == profile_.value_types.end()) return;
    const int64_t total = total_of(profile_, static_cast<size_t>(cpu - profile_.value_types.begin()));
    if (total - total / 20 > profile_.facts.cpu_time) profile_.facts.cpu_time = total;
  }

  void read_binary(std::string_view bytes) {
    Binary binary;
    uint64_t id = 0;
    for (Message<MappingField> in(bytes); in.next();) {
      switch (in.field()) {
        case MappingField::kId: id = in.number(); break;
        case MappingField::kStart: binary.start = in.number(); break;
        case MappingField::kLimit: binary.limit = in.number(); break;
        case MappingField::kFileOffset: binary.file_offset = in.number(); break;
        case MappingField::kPath: binary.path = text(in.number()); break;
        case MappingField::kBuildId: binary.build_id = text(in.number()); break;
        default: break;
      }
    }
    binary.has_symbols = with_symbols_.contains(binary.path);
    binaries_.add(id, append(profile_.binaries, std::move(binary)));
  }

  void read_function(std::string_view bytes) {
    Function function;
    uint64_t id = 0;
    for (Message<FunctionField> in(bytes); in.next();) {
      switch (in.field()) {
        case FunctionField::kId: id = in.number(); break;
        case FunctionField::kName: function.name = text(in.number()); break;
        case FunctionField::kSystemName: function.system_name = text(in.number()); break;
        case FunctionField::kFile: function.file = text(in.number()); break;
        case FunctionField::kStartLine: function.start_line = static_cast<uint32_t>(in.number()); break;
      }
    }
    // Only prof means by the lack of a symbol that the name is a stand-in.
    if (function.system_name.empty() && !is_own_) function.system_name = function.name;
    if (function.name.empty()) function.name = function.system_name.empty() ? "[unnamed]" : function.system_name;
    functions_.add(id, append(profile_.functions, std::move(function)));
  }

  Line read_line(std::string_view bytes) {
    uint64_t function = 0;
    uint32_t number = 0;
    for (Message<LineField> in(bytes); in.next();) {
      if (in.field() == LineField::kFunction) function = in.number();
      if (in.field() == LineField::kNumber) number = static_cast<uint32_t>(in.number());
    }
    return {functions_.at(function), number};
  }

  void read_location(std::string_view bytes) {
    Location location;
    uint64_t id = 0;
    for (Message<LocationField> in(bytes); in.next();) {
      switch (in.field()) {
        case LocationField::kId: id = in.number(); break;
        case LocationField::kAddress: location.address = in.number(); break;
        case LocationField::kLine: location.lines.push_back(read_line(in.bytes())); break;
        case LocationField::kMapping:
          if (const uint64_t mapping = in.number()) location.binary = binaries_.at(mapping);
          break;
      }
    }
    if (location.lines.empty()) {  // Another producer has left the address unnamed.
      const std::string name = location.binary == kNoIndex
                                   ? std::string(kUnknownMappingLabel)
                                   : fmt::format("{}+{:#x}", base_name(profile_.path_of(location)), location.address);
      spend(name.size());
      location.lines.push_back({append(profile_.functions, Function{.name = name})});
    }
    locations_.add(id, append(profile_.locations, std::move(location)));
  }

  /// Pid, tid, and the string indexes of the three names.
  using ThreadKey = std::array<uint64_t, 5>;

  /// The string indexes of the key and the text, the number, and the index of its unit.
  using LabelKey = std::array<uint64_t, 4>;

  void read_label(std::string_view bytes, Sample& sample, size_t& seam, ThreadKey& thread,
                  std::vector<LabelKey>& others) const {
    uint64_t name = 0;
    uint64_t unit = 0;
    uint64_t text = 0;
    uint64_t number = 0;
    for (Message<LabelField> in(bytes); in.next();) {
      if (in.field() == LabelField::kKey) name = in.number();
      if (in.field() == LabelField::kUnit) unit = in.number();
      if (in.field() == LabelField::kText) text = in.number();
      if (in.field() == LabelField::kNumber) number = in.number();
    }
    const std::string_view key = raw_text(name);
    if (!is_own_label(key) &&
        (profile_.facts.labels.empty() || !profile_.facts.labels.contains(printable(key.substr(0, 4096)))))
      return others.push_back({name, text, number, unit});
    const auto index_in = [&](const auto& names) {
      return static_cast<size_t>(std::ranges::find(names, raw_text(text)) - names.begin());
    };
    if (key == kPidLabel) thread[0] = number;
    if (key == kTidLabel) thread[1] = number;
    if (key == kProcessLabel) thread[2] = text;
    if (key == kThreadLabel) thread[3] = text;
    if (key == kFullThreadLabel) thread[4] = text;
    if (key == kSeamLabel) seam = number;
    if (key == kStitchLabel) sample.stitch = static_cast<Stitch>(index_in(kStitchNames) % kStitchNames.size());
    if (key == kWalkLabel) {
      const size_t end = index_in(kWalkEndNames);
      sample.end = end < kWalkEndNames.size() ? static_cast<WalkEnd>(end) : WalkEnd::kUnstated;
    }
  }

  uint32_t label_set_of(const std::vector<LabelKey>& labels) {
    const auto [known, is_new] = label_sets_.try_emplace(labels);
    if (!is_new) return known->second;
    spend(labels.size() * sizeof(Label));
    std::vector<Label> set;
    set.reserve(labels.size());
    for (const auto& [key, value, number, unit] : labels)
      set.push_back({text(key), text(value), static_cast<int64_t>(number), text(unit)});
    return known->second = append(profile_.label_sets, std::move(set));
  }

  /// No sum of samples, frame by frame, can overflow later.
  void check_values(const Sample& sample) {
    if (sample.values.size() != totals_.size()) reject("it is corrupt: a sample has the wrong number of values");
    for (size_t index = 0; index < totals_.size(); ++index) {
      const double frames = index == 0 ? static_cast<double>(stack_.size() + 1) : 1;
      totals_[index] += std::abs(static_cast<double>(sample.values[index])) * frames;
      if (totals_[index] > 9e18) reject("it is corrupt: its values overflow");
    }
  }

  void read_sample(std::string_view bytes) {
    std::optional<std::string_view> waker_bytes;
    Sample sample = read_stack_and_labels(bytes, waker_bytes);
    check_values(sample);
    if (waker_bytes && is_own_) {
      const Sample waker = read_stack_and_labels(*waker_bytes, waker_bytes);
      sample.waker = intern(profile_.wakers, wakers_, {waker.stack, waker.thread, waker.end});
      check_values(sample);  // A report may count them at that stack.
    }
    profile_.samples.push_back(std::move(sample));
  }

  Sample read_stack_and_labels(std::string_view bytes, std::optional<std::string_view>& waker) {
    Sample sample;
    ThreadKey key{};
    std::vector<LabelKey> labels;
    size_t seam = 0;
    stack_.clear();
    for (Message<SampleField> in(bytes); in.next();) {
      switch (in.field()) {
        case SampleField::kLocation: in.numbers([&](uint64_t id) { stack_.push_back(locations_.at(id)); }); break;
        case SampleField::kValue:
          in.numbers([&](uint64_t value) { sample.values.push_back(static_cast<int64_t>(value)); });
          break;
        case SampleField::kLabel: read_label(in.bytes(), sample, seam, key, labels); break;
        case SampleField::kWaker: waker = in.bytes(); break;
        case SampleField::kHeapPoints: read_heap_points(in.bytes(), sample); break;
      }
    }
    const size_t most_nodes = profile_.stacks.size() + stack_.size();
    spend(stack_.size() * sizeof(StackTable::Node));
    sample.stack = profile_.stacks.add(stack_, seam);
    budget_ += (most_nodes - profile_.stacks.size()) * sizeof(StackTable::Node);  // It shares those with others.
    if (!labels.empty()) sample.labels = label_set_of(labels);
    const auto [thread, is_new] = threads_.try_emplace(key);
    if (is_new) {
      thread->second = append(profile_.threads, Thread{static_cast<int32_t>(key[0]), static_cast<int32_t>(key[1]),
                                                       text(key[2]), text(key[3]), text(key[4])});
    }
    sample.thread = thread->second;
    return sample;
  }

  std::string_view bytes_;
  size_t budget_;
  bool is_own_ = false;
  Profile profile_;
  std::vector<std::string_view> strings_;
  Ids binaries_{"mapping"};
  Ids functions_{"function"};
  Ids locations_{"location"};
  absl::flat_hash_map<ThreadKey, uint32_t> threads_;
  absl::flat_hash_map<std::vector<LabelKey>, uint32_t> label_sets_;
  absl::flat_hash_map<Waker, uint32_t> wakers_;
  std::set<std::string> with_symbols_;
  std::vector<double> totals_;
  std::vector<uint32_t> stack_;
};

}  // namespace

Profile read_pprof(std::string_view bytes) {
  if (bytes.empty()) throw Error("it is empty", "record it again");
  const std::string unpacked = is_gzip(bytes) ? gunzip(bytes, kLargestProfile) : "";
  try {
    return Reader(is_gzip(bytes) ? unpacked : bytes).read();
  } catch (const protozero::exception&) {
    reject("it is not a pprof profile, or is cut short");
  }
}

}  // namespace prof
