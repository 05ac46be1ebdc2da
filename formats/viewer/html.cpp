// Packs a profile for the viewer. formats/viewer/data.js reads what this writes.
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <set>

#include "core/base/text.h"
#include "core/profile/transform/judge.h"
#include "core/profile/transform/short_names.h"
#include "core/profile/transform/waits.h"
#include "core/profile/view/call_sites.h"
#include "core/profile/view/call_tree.h"
#include "core/profile/view/display_text.h"
#include "core/profile/view/libraries.h"
#include "core/profile/view/tracks.h"
#include "formats/pictures.h"
#include "formats/report/assembly_report.h"
#include "formats/source_file.h"
#include "formats/summary/heap_summary.h"
#include "formats/summary/summary.h"

namespace prof {

/// The viewer's files as one page, which the build makes. The profile goes between the two halves.
extern const std::array<std::string_view, 2> kViewerPage;

namespace {

using Json = nlohmann::json;

/// A header in JSON, a table of texts, and a stream of numbers.
class Page {
 public:
  explicit Page(Json header) : header_(std::move(header)) { text_id(""); }

  Json& operator[](const char* field) { return header_[field]; }
  void add(uint64_t number) { protozero::add_varint_to_buffer(&numbers_, number); }
  void add_signed(int64_t number) { add(protozero::encode_zigzag64(number)); }
  uint32_t text_id(std::string_view text) { return intern(texts_, text_ids_, std::string(text)); }

  void write(const ByteSink& out) {
    header_["texts"] = texts_;
    // With no "<" in it, nothing in a name can end the element.
    std::string text;
    for (const char c : header_.dump()) c == '<' ? text += "\\u003c" : text += c;
    out(kViewerPage[0]);
    out(fmt::format(R"(<script id="header" type="application/json">{}</script>)"
                    "\n"
                    R"(<script id="numbers" type="text/plain">{}</script>)",
                    text, absl::Base64Escape(numbers_)));
    out(kViewerPage[1]);
  }

 private:
  Json header_;
  std::string numbers_;
  std::vector<std::string> texts_;
  absl::flat_hash_map<std::string, uint32_t> text_ids_;
};

/// Each of the table's frames is a *site* to the page: a line of one of its frames.
void add_sites(const FrameTable& table, const Spellings& spellings, Page& page) {
  absl::flat_hash_map<std::string_view, std::string_view> long_names;
  for (const auto& [name, brief] : spellings) {
    std::string_view& known = long_names[brief];
    known = std::max<std::string_view>(known, name);
  }
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::string_view, ShownFrame::Kind>, size_t> known;
  Json frames = Json::array();
  for (const ShownFrame& site : table.frames()) {
    const auto [frame, is_new] = known.try_emplace({site.name, site.module, site.file, site.kind}, frames.size());
    page.add(frame->second);
    page.add(site.line);
    if (!is_new) continue;
    const auto longer = long_names.find(site.name);
    const Function function{std::string(longer == long_names.end() ? site.name : longer->second), "",
                            std::string(site.file)};
    const bool is_code = site.kind == ShownFrame::Kind::kNative || site.kind == ShownFrame::Kind::kInlined ||
                         site.kind == ShownFrame::Kind::kLabel;
    frames.push_back({function.name, static_cast<int>(site.kind), page.text_id(site.module), page.text_id(site.file),
                      int{is_code && is_standard_library(function, site.module)}});
    if (function.name != site.name) frames.back().push_back(site.name);
  }
  page["frames"] = std::move(frames);
  page["siteCount"] = table.frames().size();
}

/// Only the lines near those that were sampled go in.
void add_source(const Profile& profile, const View& view, const FrameTable& table, Page& page) {
  constexpr uint64_t kContext = 6;
  std::map<std::string_view, std::set<uint32_t>> sampled;
  for (const ShownFrame& site : table.frames()) {
    if (site.line != 0 && !site.file.empty()) sampled[site.file].insert(site.line);
  }
  Json& files = page["source"] = Json::object();
  for (const auto& [path, numbers] : sampled) {
    const SourceFile source = read_source(path, view.source_dirs, profile.start_time);
    Json lines = Json::object();
    uint64_t next = 1;
    for (const uint32_t number : numbers) {
      for (next = std::max(next + kContext, uint64_t{number}) - kContext;
           next <= std::min(number + kContext, source.lines.size()); ++next)
        lines[std::to_string(next)] = printable(source.lines[next - 1].substr(0, 400));
    }
    files[std::to_string(page.text_id(path))] = {{"lines", std::move(lines)}, {"problem", source.problem}};
  }
}

/// By the name of each function that is in one, inlined or not.
void add_assembly(const Profile& profile, const View& view, Page& page) {
  Json& all = page["assembly"] = {
      {"note", kSkidNote}, {"whole", total_of(profile, profile.value_index(view.value))}, {"listings", Json::array()}};
  for (const Listing& listing : *view.assembly) {
    std::set<std::string> functions{listing.name};
    for (const ListedInstruction& instruction : listing.instructions) {
      for (const ListedInstruction::Origin& origin :
           std::span(instruction.origins).first(instruction.total != 0 ? instruction.origins.size() : 0))
        functions.insert(origin.function);
    }
    Json rows = Json::array();
    for (const auto& [instruction, text] : rows_of(listing, profile, view, view.embeds_source)) {
      rows.push_back(instruction == nullptr ? Json::array({text})
                                            : Json::array({text, fmt::format("{:x}", instruction->address),
                                                           instruction->self, instruction->total}));
    }
    all["listings"].push_back(
        {{"name", listing.name}, {"functions", functions}, {"problem", listing.problem}, {"rows", std::move(rows)}});
  }
}

/// The tree, and for each sample its leaf, its track, and what `add_rest` adds for its index.
void add_samples(const Profile& profile, const Spellings& spellings, View view, const Tracks& tracks, Page& page,
                 absl::FunctionRef<void(size_t)> add_rest) {
  view.by_site = !view.by_name_alone;
  FrameTable table(profile, view);
  if (!view.by_site) table.find_lines(profile);
  add_sites(table, spellings, page);
  if (view.embeds_source) add_source(profile, view, table, page);
  const CallTree tree(profile, table);
  const std::vector<uint32_t> order = tree.preorder([](uint32_t /*node*/) { return true; }, std::less{});
  std::vector<uint32_t> place_of(order.size());
  for (uint32_t place = 1; place < order.size(); ++place) {
    const CallTree::Node& node = tree.nodes()[order[place]];
    place_of[order[place]] = place;
    page.add(place - place_of[node.parent]);
    page.add(node.frame);
  }
  for (size_t sample = 0; sample < profile.samples.size(); ++sample) {
    page.add(place_of[tree.node_of(sample)]);
    page.add(tracks.of_thread[profile.samples[sample].thread]);
    add_rest(sample);
  }
  page["nodeCount"] = order.size();
  page["sampleCount"] = profile.samples.size();
  page["tracks"] = Json::array();
  for (const Track& track : tracks.all)
    page["tracks"].push_back({track.pid, track.tid, track.process, track.name, track.entries.size()});
}

void add_times(const Profile& profile, const Tracks& tracks, Page& page) {
  page["time"] = {{"end", profile.end_time()}, {"isClock", weighs_time(profile)}, {"spanCount", profile.spans.size()}};
  for (const Track& track : tracks.all) {
    SampleLog::Entry before;
    for (const SampleLog::Entry& entry : track.entries) {
      page.add(static_cast<uint64_t>(entry.time / kMicrosecond - before.time / kMicrosecond));
      page.add(entry.row);
      page.add(uint64_t{entry.count} * 8 + static_cast<uint64_t>(entry.state));
      page.add_signed(entry.weight - before.weight);
      before = entry;
    }
  }
  for (Nanoseconds before = 0; const NamedSpan& span : profile.spans) {
    page.add_signed(span.start - std::exchange(before, span.start));
    page.add_signed(span.end - span.start);
    page.add(page.text_id(span.name));
  }
}

Json describe(const ValueType& type) { return {{"name", type.name}, {"unit", type.unit}}; }

Json describe(const HeapFacts& heap, const Profile& profile) {
  Json json{{"timeline", heap.timeline},
            {"resident", heap.resident},
            {"step", heap.timeline_step},
            {"peakTime", heap.peak_time},
            {"duration", profile.duration},
            {"moment", heap.snapshot > 0           ? "now"
                       : profile.facts.exit_status ? "at exit"
                                                   : "at the end"},
            {"isExcerpt", profile.is_excerpt},
            {"sizes", Json::array()}};
  for (const auto& size : heap.sizes) json["sizes"].push_back({size.limit, size.objects, size.bytes});
  return json;
}

/// Where it allocates; empty if that is not known.
std::string allocation_text(const Profile& profile, const Line& site) {
  if (site.function == kNoIndex) return "";
  const Function& function = profile.functions[site.function];
  return function.name + (site.number == 0 ? "" : fmt::format(" at {}:{}", base_name(function.file), site.number));
}

/// The name of its leaf, if that has come from name_waits() or is a waker's label.
std::string wait_text(const Profile& profile, const Sample& sample) {
  if (sample.stack == StackTable::kEmpty) return "";
  const std::string& name =
      profile.functions[profile.locations[profile.stacks[sample.stack].frame].lines.front().function].name;
  return name == kOutsideLabel || has_call_site(name.substr(0, name.find(']') + 1)) ? name : "";
}

/// The samples from `first_waker` on are the profile's wakers, and have no values.
void write_page(const Profile& profile, const Spellings& spellings, size_t first_waker, Page page, const View& view,
                const ByteSink& out) {
  const std::optional<HeapFacts>& heap = profile.facts.heap;
  const bool has_causes = heap || has_waits(profile);
  const std::vector<Line> sites = heap ? allocation_sites(profile) : std::vector<Line>{};
  const Tracks tracks(profile);
  page["hasCauses"] = has_causes;
  if (heap) page["heap"] = describe(*heap, profile);
  add_samples(profile, spellings, view, tracks, page, [&](size_t index) {
    const Sample& sample = profile.samples[index];
    for (const int64_t value : sample.values) page.add_signed(value);
    if (!has_causes) return;
    page.add(page.text_id(heap ? allocation_text(profile, sites[index]) : wait_text(profile, sample)));
    page.add(sample.waker == kNoIndex || first_waker == profile.samples.size() ? 0 : first_waker + sample.waker);
    page.add(sample.heap_points.size());
    for (const HeapPoint& point : sample.heap_points) {
      page.add(static_cast<uint64_t>(point.kind) << 8 | point.bin);
      page.add_signed(point.amount);
    }
  });
  if (profile.log) add_times(profile, tracks, page);
  page.write(out);
}

}  // namespace

void write_html(const Profile& profile, const View& view, const ByteSink& out) {
  Page page({{"title", title_of(profile)},
             {"summary", summary_lines(profile)},
             {"value", profile.value_index(view.value)},
             {"isValueGiven", !view.value.empty()},
             {"values", Json::array()}});
  for (const ValueType& type : profile.value_types) page["values"].push_back(describe(type));
  if (view.assembly) add_assembly(profile, view, page);
  Profile shown = profile;
  const Spellings spellings = view.shortens(true) ? shorten_names(shown) : Spellings{};
  if (!has_waits(profile)) return write_page(shown, spellings, profile.samples.size(), std::move(page), view, out);
  page["waits"] = {{"lackOfWakers", profile.facts.has_wakers ? "" : explain_lack_of_wakers(profile.facts).what()}};
  tell_waits_apart(shown);
  const size_t first_waker = shown.samples.size();
  for (const Waker& waker : shown.wakers)
    shown.samples.push_back({waker.stack, std::vector<int64_t>(shown.value_types.size()), waker.thread, waker.end});
  name_waits(shown);
  write_page(shown, spellings, first_waker, std::move(page), view, out);
}

void write_html_comparison(const Comparison& comparison, const View& view, const ByteSink& out) {
  // The three values are before, after and the standard deviation, in parts of a unit so fine as not to be rounded.
  constexpr double kFine = 1024;
  const Json type = describe(comparison.type);
  Page page({{"title", comparison.names[0] + " \u2192 " + comparison.names[1]},
             {"summary", Json::array({verdict_on_total(comparison), comparison.headline()})},
             {"value", 0},
             {"values", {type, type, type}},
             {"comparison",
              {{"isAbsolute", comparison.is_absolute || !comparison.is_mode_given},
               {"significant", Comparison::kSignificant},
               {"drift", comparison.drift},
               {"fine", kFine}}}});
  Profile shown = comparison.profile;
  const Spellings spellings = view.shortens(true) ? shorten_names(shown) : Spellings{};
  add_samples(shown, spellings, view, Tracks(shown), page, [&](size_t sample) {
    const Change& change = comparison.changes[sample];
    const double scale = change.before != 0 ? comparison.scale : 1;
    for (const double amount : {change.before, change.after, std::sqrt(change.variance)})
      page.add_signed(std::llround(amount / scale * kFine));
  });
  page.write(out);
}

}  // namespace prof
