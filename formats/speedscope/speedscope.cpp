#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/profile/view/frame_table.h"
#include "core/profile/view/tracks.h"
#include "formats/pictures.h"
#include "formats/summary/summary.h"

namespace prof {
namespace {

using Json = nlohmann::ordered_json;

/// One of the file's profiles. The stacks are many, so they go out as they are made.
class SampledProfile {
 public:
  SampledProfile(const FrameTable& table, const std::string& name, ValueType type, const ByteSink& out)
      : table_(table), type_(std::move(type)), out_(out) {
    const bool is_known_unit = type_.unit == "nanoseconds" || type_.unit == "microseconds" || type_.unit == "bytes";
    text_ = fmt::format(R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"samples":[)", Json(name).dump(),
                        is_known_unit ? type_.unit : "none");
  }

  /// With a null `sample`, that time is left blank.
  void add(const Sample* sample, int64_t weight) {
    constexpr size_t kChunk = 64 << 10;
    if (weight <= 0 || weight > INT64_MAX - total_) return;
    sample != nullptr ? table_.list(*sample, stack_) : stack_.clear();
    const char* comma = total_ == 0 ? "" : ",";
    text_ += fmt::format("{}[{}]", comma, fmt::join(stack_, ","));
    (weights_ += comma) += type_.plain_text(weight);
    total_ += weight;
    if (text_.size() > kChunk) out_(std::exchange(text_, {}));
  }
  int64_t total() const { return total_; }
  void finish() {
    out_(fmt::format(R"({}],"weights":[{}],"endValue":{}}})", text_, weights_, type_.plain_text(total_)));
  }

 private:
  const FrameTable& table_;
  ValueType type_;
  const ByteSink& out_;
  std::string text_;
  std::string weights_;
  std::vector<uint32_t> stack_;
  int64_t total_ = 0;
};

// Samples come a little unevenly, so only a gap of over two periods is left open.
void write_threads(const Profile& profile, const View& view, const FrameTable& table, const ByteSink& out) {
  const bool is_timed = view.value.empty() && weighs_time(profile);
  const size_t value = profile.value_index(view.value);
  const EntryValues values(profile, value);
  const Nanoseconds period =
      std::min(profile.period, kSecond) * (profile.period_type.unit == "microseconds" ? kMicrosecond : 1);
  std::vector<Track> tracks = Tracks(profile).all;
  std::erase_if(tracks, [](const Track& track) { return track.entries.empty(); });
  std::ranges::stable_sort(tracks, std::greater{},
                           [](const Track& track) { return std::pair(track.tid != 0, track.entries.size()); });
  for (const Track& track : tracks) {
    if (&track != &tracks.front()) out(",");
    SampledProfile part(table,
                        track.tid == 0 ? fmt::format("{} ({}), in no thread", track.process, track.pid)
                                       : fmt::format("{} ({}) of {}", track.name, track.tid, track.process),
                        is_timed ? ValueType{"time", "nanoseconds"} : profile.value_types[value], out);
    double owed = 0;
    for (const SampleLog::Entry& entry : track.entries) {
      const Nanoseconds gap = entry.time - std::min(entry.weight, entry.time) - part.total();
      if (is_timed && gap / 2 > period) part.add(nullptr, gap);
      const int64_t amount = std::llround(std::clamp(owed += values(entry), -1e18, 1e18));
      owed -= static_cast<double>(amount);
      part.add(&profile.samples[entry.row], is_timed ? entry.weight : amount);
    }
    part.finish();
  }
}

}  // namespace

void write_speedscope(const Profile& profile, const View& view, const ByteSink& out) {
  FrameTable table(profile, view);
  table.find_lines(profile);
  Json frames = Json::array();
  for (const ShownFrame& frame : table.frames()) {
    Json& entry = frames.emplace_back(Json{{"name", frame.name}});
    if (!frame.file.empty()) entry["file"] = frame.file;
    if (frame.line != 0) entry["line"] = frame.line;
  }
  out(fmt::format(
      R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"prof","name":{},"shared":{{"frames":{}}},)"
      R"("profiles":[)",
      Json(title_of(profile)).dump(), frames.dump()));
  if (profile.log && !profile.log->entries().empty()) {
    write_threads(profile, view, table, out);
  } else {
    const size_t value = profile.value_index(view.value);
    SampledProfile whole(table, title_of(profile), profile.value_types[value], out);
    for (const Sample& sample : profile.samples) whole.add(&sample, sample.values[value]);
    whole.finish();
  }
  out("]}\n");
}

}  // namespace prof
