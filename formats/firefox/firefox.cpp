// The Firefox Profiler's "processed" format, in version 47, which it upgrades as it loads.
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/profile/transform/waits.h"
#include "core/profile/view/frame_table.h"
#include "core/profile/view/tracks.h"
#include "formats/pictures.h"
#include "formats/pprof/gzip.h"
#include "formats/summary/summary.h"

namespace prof {
namespace {

using Json = nlohmann::json;

enum class Category : uint8_t { kOther, kUser, kJit, kKernel, kBlocked, kRunnable, kSpan };
constexpr auto kCategories = std::to_array<std::pair<const char*, const char*>>({{"Other", "grey"},
                                                                                 {"User", "yellow"},
                                                                                 {"JIT", "green"},
                                                                                 {"Kernel", "orange"},
                                                                                 {"Blocked", "transparent"},
                                                                                 {"Waiting for a CPU", "red"},
                                                                                 {"Span", "blue"}});

Category category_of(const ShownFrame& frame) {
  using Kind = ShownFrame::Kind;
  if (frame.kind == Kind::kKernel) return Category::kKernel;
  if (frame.module == kJitPath) return Category::kJit;
  if (frame.kind != Kind::kLabel) return Category::kUser;
  if (frame.name == kRunnableLabel) return Category::kRunnable;
  return frame.name == kBlockedLabel || frame.name == kWaitingLabel ? Category::kBlocked : Category::kOther;
}

double in_milliseconds(Nanoseconds time) { return static_cast<double>(time) / kMillisecond; }

/// The format keeps each column of a table as an array.
class Columns {
 public:
  Columns(std::initializer_list<const char*> names) : names_(names), columns_(names.size(), Json::array()) {}

  size_t add(std::initializer_list<Json> row) {
    for (auto column = columns_.begin(); const Json& cell : row) column++->push_back(cell);
    return columns_.front().size() - 1;
  }
  Json take() {
    Json table{{"length", columns_.front().size()}};
    for (size_t index = 0; index < names_.size(); ++index) table[names_[index]] = std::move(columns_[index]);
    return table;
  }

 private:
  std::vector<const char*> names_;
  std::vector<Json> columns_;
};

/// Each thread has tables of its own.
class ThreadTables {
 public:
  ThreadTables(const FrameTable& table, std::map<std::string_view, size_t>& libraries)
      : table_(table), libraries_(libraries) {}

  void add_sample(const Sample& sample, double time, double weight, Nanoseconds cpu) {
    const auto [known, is_new] = stack_of_sample_.try_emplace(&sample);
    if (is_new) known->second = add_stack(sample);
    samples_.add({known->second, time, weight, cpu / kMicrosecond});
  }

  void add_span(const NamedSpan& span) {
    constexpr int kInterval = 1;
    markers_.add({string_of(span.name), in_milliseconds(span.start), in_milliseconds(span.end), kInterval,
                  Category::kSpan, Json::object({{"type", "Span"}, {"name", span.name}})});
  }

  Json finish(const Track& track, std::string_view weight_type) && {
    Json samples = samples_.take();
    samples["weightType"] = weight_type;
    return {{"name", track.tid == 0 ? "(no thread)" : track.name},
            {"processName", track.process},
            {"processType", "default"},
            {"isMainThread", track.tid == track.pid},
            {"pid", std::to_string(track.pid)},
            {"tid", track.tid == 0 ? Json(fmt::format("{}.0", track.pid)) : Json(track.tid)},
            {"processStartupTime", 0},
            {"processShutdownTime", nullptr},
            {"registerTime", 0},
            {"unregisterTime", nullptr},
            {"pausedRanges", Json::array()},
            {"showMarkersInTimeline", true},
            {"samples", std::move(samples)},
            {"markers", markers_.take()},
            {"stackTable", stacks_.take()},
            {"frameTable", frames_.take()},
            {"funcTable", functions_.take()},
            {"resourceTable", resources_.take()},
            {"nativeSymbols", Columns{"libIndex", "address", "name", "functionSize"}.take()},
            {"stringArray", strings_}};
  }

 private:
  uint32_t string_of(std::string_view text) { return intern(strings_, string_ids_, std::string(text)); }

  Json resource_of(std::string_view module) {
    constexpr int kLibrary = 1;
    if (module.empty()) return -1;
    const auto [known, is_new] = resource_ids_.try_emplace(module);
    if (is_new)
      known->second = resources_.add(
          {libraries_.try_emplace(module, libraries_.size()).first->second, string_of(module), nullptr, kLibrary});
    return known->second;
  }

  size_t frame_of(uint32_t site) {
    const auto [known, is_new] = frame_ids_.try_emplace(site);
    if (!is_new) return known->second;
    const ShownFrame& frame = table_.frames()[site];
    const auto [function, is_new_function] = function_ids_.try_emplace({frame.name, frame.module, frame.file});
    if (is_new_function) {
      function->second =
          functions_.add({string_of(frame.name), frame.module == kJitPath, false, resource_of(frame.module),
                          frame.file.empty() ? Json() : Json(string_of(frame.file)), nullptr, nullptr});
    }
    return known->second = frames_.add({-1, frame.kind == ShownFrame::Kind::kInlined ? 1 : 0, category_of(frame), 0,
                                        function->second, nullptr, 0, nullptr,
                                        frame.line == 0 ? Json() : Json(frame.line), nullptr});
  }

  Json add_stack(const Sample& sample) {
    std::vector<uint32_t> sites;
    table_.list(sample, sites);
    uint32_t stack = StackTable::kEmpty;
    const auto place_of = [](uint32_t node) { return node == StackTable::kEmpty ? Json() : Json(node - 1); };
    for (const uint32_t site : sites) {
      if (table_.frames()[site].kind == ShownFrame::Kind::kProcess) continue;
      const size_t known = tree_.size();
      const uint32_t parent = std::exchange(stack, tree_.child(stack, site));
      if (tree_.size() > known) stacks_.add({frame_of(site), place_of(parent), category_of(table_.frames()[site]), 0});
    }
    return place_of(stack);
  }

  const FrameTable& table_;
  std::map<std::string_view, size_t>& libraries_;
  Columns samples_{"stack", "time", "weight", "threadCPUDelta"};
  Columns markers_{"name", "startTime", "endTime", "phase", "category", "data"};
  Columns stacks_{"frame", "prefix", "category", "subcategory"};
  Columns frames_{"address",      "inlineDepth",   "category",       "subcategory", "func",
                  "nativeSymbol", "innerWindowID", "implementation", "line",        "column"};
  Columns functions_{"name", "isJS", "relevantForJS", "resource", "fileName", "lineNumber", "columnNumber"};
  Columns resources_{"lib", "name", "host", "type"};
  std::vector<std::string> strings_;
  StackTable tree_;
  absl::flat_hash_map<std::string, uint32_t> string_ids_;
  absl::flat_hash_map<std::string_view, size_t> resource_ids_;
  absl::flat_hash_map<std::array<std::string_view, 3>, size_t> function_ids_;
  absl::flat_hash_map<uint32_t, size_t> frame_ids_;
  absl::flat_hash_map<const Sample*, Json> stack_of_sample_;
};

/// What the samples weigh, in one of the three units that the format knows.
struct Weighing {
  Weighing(const Profile& profile, const View& view)
      : value(profile.value_index(view.value)), of_entry(profile, value) {
    const ValueType& own = profile.value_types[value];
    type = own.unit == "bytes" ? "bytes" : own.unit.ends_with("seconds") ? "tracing-ms" : "samples";
    factor = own.unit == "nanoseconds" ? 1e-6 : own.unit == "microseconds" ? 1e-3 : 1 / own.scale();
  }

  size_t value;
  EntryValues of_entry;
  std::string_view type;
  double factor;
};

// A sample has no length there. So a long wait is cut into pieces, for a part of the time to have its part of the wait.
void add_timed_samples(const Profile& profile, const Track& track, const Weighing& weighing, Nanoseconds longest,
                       ThreadTables& tables) {
  Nanoseconds latest = 0;
  for (const SampleLog::Entry& entry : track.entries) {
    const Nanoseconds length = is_wait(entry.state) ? std::clamp<Nanoseconds>(entry.time - latest, 0, entry.weight) : 0;
    const int64_t pieces = length / longest + 1;
    const double weight = weighing.factor * weighing.of_entry(entry) / static_cast<double>(pieces);
    const Nanoseconds cpu = weighs_time(profile) && !is_wait(entry.state) ? entry.weight : 0;
    for (int64_t left = pieces - 1; left >= 0 && weight > 0; --left)
      tables.add_sample(profile.samples[entry.row], in_milliseconds(entry.time - length / pieces * left), weight, cpu);
    latest = entry.time;
  }
}

Json meta_of(const Profile& profile, Nanoseconds end) {
  const Nanoseconds period = profile.facts.frequency > 0 ? kSecond / profile.facts.frequency : kMillisecond;
  Json meta{{"version", 27},
            {"preprocessedProfileVersion", 47},
            {"product", title_of(profile)},
            {"importedFrom", "prof"},
            {"processType", 0},
            {"interval", in_milliseconds(std::max(period, kMicrosecond))},
            {"startTime", in_milliseconds(profile.start_time)},
            {"stackwalk", 1},
            {"symbolicated", true},
            {"symbolicationNotSupported", true},
            {"doesNotUseFrameImplementation", true},
            {"sourceCodeIsNotOnSearchfox", true},
            {"markerSchema",
             Json::parse(R"([{"name": "Span", "display": ["marker-chart", "marker-table", "timeline-overview"],
                 "chartLabel": "{marker.data.name}", "data": [{"key": "name", "label": "Name", "format": "string", "searchable": true}]}])")}};
  if (profile.log) meta.update({{"profilingStartTime", 0}, {"profilingEndTime", in_milliseconds(end + kMicrosecond)}});
  if (profile.log && weighs_time(profile))
    meta["sampleUnits"] = {{"time", "ms"}, {"eventDelay", "ms"}, {"threadCPUDelta", "\u00b5s"}};
  for (const auto& [name, colour] : kCategories)
    meta["categories"].push_back({{"name", name}, {"color", colour}, {"subcategories", Json::array({"Other"})}});
  return meta;
}

/// By track. A span that names no thread goes to the first of its process, and one that names no process to the first.
std::vector<std::vector<const NamedSpan*>> spans_by_track(const Profile& profile, const std::vector<Track>& tracks) {
  std::map<std::pair<int32_t, int32_t>, size_t> places;
  for (size_t place = 0; place < tracks.size(); ++place) {
    const Track& track = tracks[place];
    if (track.tid == 0 || track.entries.empty()) continue;
    for (const auto& ids : {std::pair(track.pid, track.tid), std::pair(track.pid, 0), std::pair(0, 0)})
      places.try_emplace(ids, place);
  }
  std::vector<std::vector<const NamedSpan*>> spans(std::max<size_t>(tracks.size(), 1));
  for (const NamedSpan& span : profile.spans) {
    auto place = places.find({span.pid, span.tid});
    if (place == places.end()) place = places.find({span.pid, 0});
    spans[place != places.end() ? place->second : places[{0, 0}]].push_back(&span);
  }
  return spans;
}

std::string firefox_text(const Profile& profile, View view) {
  view.by_site = true;
  view.lines = view.threads = false;
  const FrameTable table(profile, view);
  const Tracks tracks(profile);
  const Weighing weighing(profile, view);
  const Nanoseconds end = profile.end_time();
  const Nanoseconds longest =
      std::max(end / std::clamp<int64_t>(100'000 / (std::ssize(tracks.all) + 1), 10, 1000), kMillisecond);
  const auto spans = spans_by_track(profile, tracks.all);
  std::vector<std::vector<const Sample*>> untimed(tracks.all.size());
  for (const Sample& sample : profile.samples) {
    if (!profile.log && sample.values[weighing.value] > 0) untimed[tracks.of_thread[sample.thread]].push_back(&sample);
  }
  std::map<std::string_view, size_t> libraries;
  std::string threads;
  for (size_t place = 0; place < tracks.all.size(); ++place) {
    if (tracks.all[place].entries.empty() && untimed[place].empty()) continue;
    ThreadTables tables(table, libraries);
    add_timed_samples(profile, tracks.all[place], weighing, longest, tables);
    for (double time = 0; const Sample* sample : untimed[place])
      tables.add_sample(*sample, time++, weighing.factor * static_cast<double>(sample->values[weighing.value]), 0);
    for (const NamedSpan* span : spans[place]) tables.add_span(*span);
    (threads += threads.empty() ? "" : ",") += std::move(tables).finish(tracks.all[place], weighing.type).dump();
  }
  Json listed = Json::array();
  for (const auto& [name, place] : libraries) {
    listed[place] = {{"name", name},     {"path", name},      {"debugName", name}, {"debugPath", name},
                     {"breakpadId", ""}, {"codeId", nullptr}, {"arch", ""}};
  }
  return fmt::format(R"({{"meta":{},"libs":{},"pages":[],"counters":[],"threads":[{}]}})", meta_of(profile, end).dump(),
                     listed.dump(), threads);
}

}  // namespace

void write_firefox(const Profile& profile, const View& view, const ByteSink& out) {
  if (!has_waits(profile)) return out(gzip(firefox_text(profile, view)));
  Profile shown = profile;
  tell_waits_apart(shown);
  out(gzip(firefox_text(shown, view)));
}

}  // namespace prof
