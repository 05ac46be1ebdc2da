#include <absl/container/flat_hash_map.h>

#include <protozero/pbf_builder.hpp>

#include "formats/pprof/facts_json.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/pprof.h"
#include "formats/pprof/schema.h"

namespace prof {
namespace {

using namespace pprof;
using protozero::pbf_builder;

/// Ids are table indexes plus one, since 0 means none.
uint64_t id_of(size_t index) { return index + 1; }

class Writer {
 public:
  explicit Writer(const Profile& profile) : profile_(profile) { intern(""); }

  std::string write() && {
    const std::string facts = write_facts(profile_);
    for (const ValueType& type : profile_.value_types) write_value_type(ProfileField::kSampleType, type);
    for (const Sample& sample : profile_.samples) write_sample(sample);
    for (size_t index = 0; index < profile_.binaries.size(); ++index) write_binary(index);
    for (size_t index = 0; index < profile_.locations.size(); ++index) write_location(index);
    for (size_t index = 0; index < profile_.functions.size(); ++index) write_function(index);
    write_value_type(ProfileField::kPeriodType, profile_.period_type);
    root_.add_int64(ProfileField::kPeriod, profile_.period);
    root_.add_int64(ProfileField::kTime, profile_.start_time);
    root_.add_int64(ProfileField::kDuration, profile_.duration);
    root_.add_int64(ProfileField::kComment, intern(facts));
    if (!profile_.default_value.empty()) root_.add_int64(ProfileField::kDefaultType, intern(profile_.default_value));
    for (const std::string_view text : strings_) root_.add_string(ProfileField::kString, text.data(), text.size());
    return std::move(bytes_);
  }

 private:
  int64_t intern(std::string_view text) {
    const auto [known, is_new] = string_ids_.try_emplace(text);
    if (is_new) known->second = append(strings_, text);
    return known->second;
  }

  void write_value_type(ProfileField field, const ValueType& type) {
    pbf_builder<ValueTypeField> out(root_, field);
    out.add_int64(ValueTypeField::kType, intern(type.name));
    out.add_int64(ValueTypeField::kUnit, intern(type.unit));
  }

  void write_sample(const Sample& sample) {
    pbf_builder<SampleField> out(root_, ProfileField::kSample);
    ids_.clear();
    for (const uint32_t location : sample.locations) ids_.push_back(id_of(location));
    out.add_packed_uint64(SampleField::kLocation, ids_.begin(), ids_.end());
    out.add_packed_int64(SampleField::kValue, sample.values.begin(), sample.values.end());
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
    label(kTidLabel, LabelField::kNumber, thread.tid);
    label(kWalkLabel, LabelField::kText, intern(name_of(sample.end)));
    label(kStitchLabel, LabelField::kText, intern(kStitchNames[static_cast<size_t>(sample.stitch)]));
    label(kSeamLabel, LabelField::kNumber, sample.seam);
    for (const auto& [key, value] : profile_.facts.labels) label(key, LabelField::kText, intern(value));
    if (sample.labels == kNoIndex) return;
    for (const Label& own : profile_.label_sets[sample.labels]) {
      pbf_builder<LabelField> pair(out, SampleField::kLabel);
      pair.add_int64(LabelField::kKey, intern(own.key));
      if (!own.text.empty()) pair.add_int64(LabelField::kText, intern(own.text));
      if (own.number != 0) pair.add_int64(LabelField::kNumber, own.number);
      if (!own.unit.empty()) pair.add_int64(LabelField::kUnit, intern(own.unit));
    }
  }

  void write_binary(size_t index) {
    const Binary& binary = profile_.binaries[index];
    pbf_builder<MappingField> out(root_, ProfileField::kMapping);
    out.add_uint64(MappingField::kId, id_of(index));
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

  void write_location(size_t index) {
    const Location& location = profile_.locations[index];
    pbf_builder<LocationField> out(root_, ProfileField::kLocation);
    out.add_uint64(LocationField::kId, id_of(index));
    if (location.binary != kNoIndex) out.add_uint64(LocationField::kMapping, id_of(location.binary));
    out.add_uint64(LocationField::kAddress, location.address);
    for (const Line& line : location.lines) {
      pbf_builder<LineField> entry(out, LocationField::kLine);
      entry.add_uint64(LineField::kFunction, id_of(line.function));
      entry.add_int64(LineField::kNumber, line.number);
    }
  }

  void write_function(size_t index) {
    const Function& function = profile_.functions[index];
    pbf_builder<FunctionField> out(root_, ProfileField::kFunction);
    out.add_uint64(FunctionField::kId, id_of(index));
    out.add_int64(FunctionField::kName, intern(function.name));
    out.add_int64(FunctionField::kSystemName, intern(function.system_name));
    out.add_int64(FunctionField::kFile, intern(function.file));
  }

  const Profile& profile_;
  std::string bytes_;
  pbf_builder<ProfileField> root_{bytes_};
  std::vector<std::string_view> strings_;
  absl::flat_hash_map<std::string_view, uint32_t> string_ids_;
  std::vector<uint64_t> ids_;
};

}  // namespace

bool is_own_label(std::string_view key) {
  const std::array own{kProcessLabel, kPidLabel, kThreadLabel, kTidLabel, kWalkLabel, kStitchLabel, kSeamLabel};
  return std::ranges::count(own, key) > 0;
}

std::string write_pprof(const Profile& profile) { return gzip(Writer(profile).write()); }

}  // namespace prof
