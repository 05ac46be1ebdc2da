#include <absl/container/flat_hash_map.h>

#include <protozero/pbf_builder.hpp>

#include "formats/pprof/facts_json.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/pprof.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/times.h"

namespace prof {
namespace {

using namespace pprof;
using protozero::pbf_builder;

/// Protobuf messages that are laid end to end read as one. This writes them to follow those that have filled `before`.
class Writer {
 public:
  /// Without `known`, every entry of the profile's tables is written.
  Writer(const Profile& profile, GrowingPprof::Filled before, GrowingPprof::Ids* known = nullptr)
      : profile_(profile), before_(std::move(before)), filled_(before_), known_(known) {
    if (before_.strings == 0) root_.add_string(ProfileField::kString, "");
    filled_.strings = std::max<size_t>(before_.strings, 1);
  }

  std::string body() {
    for (const ValueType& type :
         std::span(profile_.value_types).first(before_.strings == 0 ? profile_.value_types.size() : 0))
      write_value_type(ProfileField::kSampleType, type);
    for (const Binary& binary : profile_.binaries) write_binary(binary);
    for (const Function& function : profile_.functions) write_function(function);
    for (const Location& location : profile_.locations) write_location(location);
    for (const Sample& sample : profile_.samples) write_sample(sample);
    if (profile_.log) root_.add_bytes(ProfileField::kTimes, write_times(*profile_.log, profile_.samples.size()));
    if (profile_.log && !profile_.spans.empty()) write_spans();
    return take();
  }

  std::string header() {
    const std::string facts = write_facts(profile_.facts, filled_.with_symbols);
    write_value_type(ProfileField::kPeriodType, profile_.period_type);
    root_.add_int64(ProfileField::kPeriod, profile_.period);
    root_.add_int64(ProfileField::kTime, profile_.start_time);
    root_.add_int64(ProfileField::kDuration, profile_.duration);
    root_.add_int64(ProfileField::kComment, intern(facts));
    if (!profile_.default_value.empty()) root_.add_int64(ProfileField::kDefaultType, intern(profile_.default_value));
    return take();
  }

  const GrowingPprof::Filled& filled() const { return filled_; }

 private:
  std::string take() {
    for (const std::string_view text : std::exchange(strings_, {}))
      root_.add_string(ProfileField::kString, text.data(), text.size());
    return std::exchange(bytes_, {});
  }

  int64_t intern(std::string_view text) {
    if (text.empty()) return 0;
    const auto [known, is_new] = string_ids_.try_emplace(text, filled_.strings);
    if (is_new) {
      strings_.push_back(text);
      ++filled_.strings;
    }
    return known->second;
  }

  void write_value_type(ProfileField field, const ValueType& type) {
    pbf_builder<ValueTypeField> out(root_, field);
    out.add_int64(ValueTypeField::kType, intern(type.name));
    out.add_int64(ValueTypeField::kUnit, intern(type.unit));
  }

  void write_spans() {
    std::vector<int64_t> numbers;
    Nanoseconds before = 0;
    for (const NamedSpan& span : profile_.spans) {
      numbers.insert(numbers.end(), {span.start - std::exchange(before, span.start), span.end - span.start,
                                     intern(span.name), span.pid, span.tid});
    }
    root_.add_packed_sint64(ProfileField::kSpans, numbers.begin(), numbers.end());
  }

  void write_sample(const Sample& sample) {
    pbf_builder<SampleField> out(root_, ProfileField::kSample);
    write_stack_and_labels(sample, out);
    if (sample.waker != kNoIndex) {
      const Waker& waker = profile_.wakers[sample.waker];
      pbf_builder<SampleField> inner(out, SampleField::kWaker);
      write_stack_and_labels({waker.stack, {}, waker.thread, waker.end}, inner);
    }
    if (!profile_.facts.heap) return;
    std::vector<int64_t> numbers;
    for (const HeapPoint& point : sample.heap_points)
      numbers.insert(numbers.end(), {static_cast<int64_t>(point.kind) << 8 | point.bin, point.amount});
    out.add_packed_sint64(SampleField::kHeapPoints, numbers.begin(), numbers.end());
  }

  void write_stack_and_labels(const Sample& sample, pbf_builder<SampleField>& out) {
    size_t size = 0;
    for (const uint32_t location : profile_.locations_of(sample)) {
      if (ids_.size() < size + protozero::max_varint_length) ids_.resize(2 * size + protozero::max_varint_length);
      size += static_cast<size_t>(protozero::add_varint_to_buffer(&ids_[size], location_ids_[location]));
    }
    if (size > 0) out.add_bytes(SampleField::kLocation, ids_.data(), size);
    out.add_packed_int64(SampleField::kValue, sample.values.begin(), sample.values.end());
    const size_t seam = sample.stitch == Stitch::kNone ? 0 : profile_.stacks.seam_of(sample.stack);
    const auto [labels, is_new] = labels_.try_emplace({sample.thread, sample.labels, sample.end, sample.stitch, seam});
    if (is_new) labels->second = labels_of(sample, seam);
    bytes_ += labels->second;  // The builders write straight into it.
  }

  std::string labels_of(const Sample& sample, size_t seam) {
    std::string bytes;
    pbf_builder<SampleField> out(bytes);
    const auto label = [&](std::string_view key, LabelField field, int64_t value) {
      if (value == 0) return;
      pbf_builder<LabelField> pair(out, SampleField::kLabel);
      pair.add_int64(LabelField::kKey, intern(key));
      pair.add_int64(field, value);
    };
    const Thread& thread = profile_.threads[sample.thread];
    label(kProcessLabel, LabelField::kText, intern(thread.process_name));
    label(kPidLabel, LabelField::kNumber, thread.pid);
    label(kThreadLabel, LabelField::kText, intern(thread.name));
    label(kFullThreadLabel, LabelField::kText, intern(thread.full_name));
    label(kTidLabel, LabelField::kNumber, thread.tid);
    label(kWalkLabel, LabelField::kText, intern(name_of(sample.end)));
    label(kStitchLabel, LabelField::kText, intern(kStitchNames[static_cast<size_t>(sample.stitch)]));
    label(kSeamLabel, LabelField::kNumber, static_cast<int64_t>(seam));
    for (const auto& [key, value] : profile_.facts.labels) label(key, LabelField::kText, intern(value));
    if (sample.labels == kNoIndex) return bytes;
    for (const Label& own : profile_.label_sets[sample.labels]) {
      pbf_builder<LabelField> pair(out, SampleField::kLabel);
      pair.add_int64(LabelField::kKey, intern(own.key));
      if (!own.text.empty()) pair.add_int64(LabelField::kText, intern(own.text));
      if (own.number != 0) pair.add_int64(LabelField::kNumber, own.number);
      if (!own.unit.empty()) pair.add_int64(LabelField::kUnit, intern(own.unit));
    }
    return bytes;
  }

  /// Adds an entry's id to `ids`, and returns whether it is a new one. `filled` counts the entries of its table.
  template <class Hash>
  bool number(std::vector<uint32_t>& ids, size_t& filled, Hash hash_of) {
    ids.push_back(static_cast<uint32_t>(filled + 1));
    if (known_ != nullptr) {
      const uint64_t hash = hash_of();
      const auto sealed = known_->sealed.find(hash);
      ids.back() =
          sealed != known_->sealed.end() ? sealed->second : known_->others.try_emplace(hash, ids.back()).first->second;
    }
    if (ids.back() <= filled) return false;
    ++filled;
    return true;
  }

  void write_binary(const Binary& binary) {
    if (binary.has_symbols) filled_.with_symbols.insert(binary.path);
    if (!number(binary_ids_, filled_.binaries, [&] {
          return absl::HashOf(ProfileField::kMapping, binary.path, binary.build_id, binary.start, binary.limit);
        }))
      return;
    pbf_builder<MappingField> out(root_, ProfileField::kMapping);
    out.add_uint64(MappingField::kId, filled_.binaries);
    out.add_uint64(MappingField::kStart, binary.start);
    out.add_uint64(MappingField::kLimit, binary.limit);
    out.add_uint64(MappingField::kFileOffset, binary.file_offset);
    out.add_int64(MappingField::kPath, intern(binary.path));
    out.add_int64(MappingField::kBuildId, intern(binary.build_id));
    // These keep other tools from naming the addresses again, perhaps from a file that has since changed.
    for (const MappingField flag :
         {MappingField::kHasFunctions, MappingField::kHasFiles, MappingField::kHasLines, MappingField::kHasInlines}) {
      out.add_bool(flag, true);
    }
  }

  void write_location(const Location& location) {
    const uint32_t binary = location.binary == kNoIndex ? 0 : binary_ids_[location.binary];
    if (!number(location_ids_, filled_.locations, [&] {
          uint64_t hash = absl::HashOf(ProfileField::kLocation, binary, location.address);
          for (const Line& line : location.lines) hash = absl::HashOf(hash, function_ids_[line.function], line.number);
          return hash;
        }))
      return;
    pbf_builder<LocationField> out(root_, ProfileField::kLocation);
    out.add_uint64(LocationField::kId, filled_.locations);
    if (binary != 0) out.add_uint64(LocationField::kMapping, binary);
    out.add_uint64(LocationField::kAddress, location.address);
    for (const Line& line : location.lines) {
      pbf_builder<LineField> entry(out, LocationField::kLine);
      entry.add_uint64(LineField::kFunction, function_ids_[line.function]);
      entry.add_int64(LineField::kNumber, line.number);
    }
  }

  void write_function(const Function& function) {
    if (!number(function_ids_, filled_.functions, [&] {
          return absl::HashOf(ProfileField::kFunction, function.name, function.system_name, function.file,
                              function.start_line);
        }))
      return;
    pbf_builder<FunctionField> out(root_, ProfileField::kFunction);
    out.add_uint64(FunctionField::kId, filled_.functions);
    out.add_int64(FunctionField::kName, intern(function.name));
    out.add_int64(FunctionField::kSystemName, intern(function.system_name));
    out.add_int64(FunctionField::kFile, intern(function.file));
    if (function.start_line != 0) out.add_int64(FunctionField::kStartLine, function.start_line);
  }

  const Profile& profile_;
  const GrowingPprof::Filled before_;
  GrowingPprof::Filled filled_;
  GrowingPprof::Ids* known_;
  // By the index in the profile.
  std::vector<uint32_t> binary_ids_;
  std::vector<uint32_t> function_ids_;
  std::vector<uint32_t> location_ids_;
  std::string bytes_;
  pbf_builder<ProfileField> root_{bytes_};
  std::vector<std::string_view> strings_;
  absl::flat_hash_map<std::string_view, int64_t> string_ids_;
  std::string ids_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, WalkEnd, Stitch, size_t>, std::string> labels_;
};

}  // namespace

bool is_own_label(std::string_view key) {
  const std::array own{kProcessLabel, kPidLabel,  kThreadLabel, kFullThreadLabel,
                       kTidLabel,     kWalkLabel, kStitchLabel, kSeamLabel};
  return std::ranges::count(own, key) > 0;
}

std::string write_pprof(const Profile& profile) {
  Writer writer(profile, {});
  std::string bytes = writer.body();
  return gzip(bytes += writer.header());
}

void GrowingPprof::add(const Profile& part) {
  Writer writer(part, filled_, &ids_);
  parts_ += gzip(writer.body());
  filled_ = writer.filled();
  header_ = gzip(writer.header());
  if (first_size_ == 0) first_size_ = parts_.size();
}

void GrowingPprof::seal() {
  sealed_.push_back(parts_);
  filled_by_sealed_ = filled_;
  ids_.sealed.insert(ids_.others.begin(), ids_.others.end());
  start_afresh();
}

void GrowingPprof::start_afresh() {
  filled_ = filled_by_sealed_;
  ids_.others.clear();
  parts_.clear();
  first_size_ = 0;
}

void GrowingPprof::write(const ByteSink& out) const {
  for (const std::string& part : sealed_) out(part);
  out(parts_);
  out(header_);
}

}  // namespace prof
