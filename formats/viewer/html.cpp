// Packs a profile for the viewer. formats/viewer/data.js reads what this writes.
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "core/profile/view/call_tree.h"
#include "core/profile/view/display_text.h"
#include "formats/pictures.h"
#include "formats/summary/summary.h"

namespace prof {

/// The viewer's files as one page, which the build makes. The profile goes between the two halves.
extern const std::array<std::string_view, 2> kViewerPage;

namespace {

using Json = nlohmann::json;

class Numbers {
 public:
  void add(uint64_t number) { protozero::add_varint_to_buffer(&bytes_, number); }
  void add_signed(int64_t number) { add(protozero::encode_zigzag64(number)); }
  std::string base64() const { return absl::Base64Escape(bytes_); }

 private:
  std::string bytes_;
};

Json describe_frames(const FrameTable& table) {
  absl::flat_hash_map<std::string_view, size_t> known;
  Json places = Json::array();
  const auto place = [&](std::string_view text) {
    const auto [entry, is_new] = known.try_emplace(text, places.size());
    if (is_new) places.push_back(text);
    return entry->second;
  };
  Json frames = Json::array();
  for (const ShownFrame& frame : table.frames()) {
    frames.push_back({frame.name, static_cast<int>(frame.kind), place(frame.module), place(frame.file), frame.line});
    if (std::string brief = without_templates(frame.name); brief != frame.name)
      frames.back().push_back(std::move(brief));
  }
  return {{"frames", std::move(frames)}, {"places", std::move(places)}};
}

/// `add_values` adds those of the sample with the given index.
void write_page(const Profile& profile, const View& view, Json header,
                const std::function<void(size_t, Numbers&)>& add_values, const ByteSink& out) {
  FrameTable table(profile, view);
  table.find_lines(profile);
  const CallTree tree(profile, table);
  const std::vector<uint32_t> order = tree.preorder([](uint32_t /*node*/) { return true; }, std::less{});
  Numbers numbers;
  std::vector<uint32_t> place_of(order.size());
  for (uint32_t place = 1; place < order.size(); ++place) {
    const CallTree::Node& node = tree.nodes()[order[place]];
    place_of[order[place]] = place;
    numbers.add(place - place_of[node.parent]);
    numbers.add(node.frame);
  }
  for (size_t sample = 0; sample < profile.samples.size(); ++sample) {
    numbers.add(place_of[tree.node_of(sample)]);
    numbers.add(profile.samples[sample].thread);
    add_values(sample, numbers);
  }
  header.update(describe_frames(table));
  header.update({{"nodeCount", order.size()}, {"sampleCount", profile.samples.size()}, {"threads", Json::array()}});
  for (const Thread& thread : profile.threads)
    header["threads"].push_back({thread.pid, thread.tid, thread.process_name, thread.name});

  // With no "<" in it, nothing in a name can end the element.
  std::string text;
  for (const char c : header.dump()) c == '<' ? text += "\\u003c" : text += c;
  out(kViewerPage[0]);
  out(fmt::format(R"(<script id="header" type="application/json">{}</script>)"
                  "\n"
                  R"(<script id="numbers" type="text/plain">{}</script>)",
                  text, numbers.base64()));
  out(kViewerPage[1]);
}

Json describe(const ValueType& type) { return {{"name", type.name}, {"unit", type.unit}}; }

}  // namespace

void write_html(const Profile& profile, const View& view, const ByteSink& out) {
  Json header{{"title", title_of(profile)},
              {"summary", summary_lines(profile)},
              {"value", profile.value_index(view.value)},
              {"values", Json::array()}};
  for (const ValueType& type : profile.value_types) header["values"].push_back(describe(type));
  if (const std::optional<HeapFacts>& heap = profile.facts.heap) {
    header["heap"] = {{"timeline", heap->timeline},
                      {"step", heap->timeline_step},
                      {"peakTime", heap->peak_time},
                      {"duration", profile.duration},
                      {"sizes", Json::array()}};
    for (const auto& size : heap->sizes) header["heap"]["sizes"].push_back({size.limit, size.objects, size.bytes});
  }
  const auto add_values = [&](size_t sample, Numbers& numbers) {
    for (const int64_t value : profile.samples[sample].values) numbers.add_signed(value);
  };
  write_page(profile, view, std::move(header), add_values, out);
}

void write_html_comparison(const Comparison& comparison, const View& view, const ByteSink& out) {
  // The three values are before, after and the standard deviation, in parts of a unit so fine as not to be rounded.
  constexpr double kFine = 1024;
  const Json type = describe(comparison.type);
  Json header{{"title", comparison.names[0] + " \u2192 " + comparison.names[1]},
              {"summary", Json::array({comparison.headline()})},
              {"value", 0},
              {"values", {type, type, type}},
              {"comparison",
               {{"isAbsolute", comparison.is_absolute}, {"significant", Comparison::kSignificant}, {"fine", kFine}}}};
  const auto add_values = [&](size_t sample, Numbers& numbers) {
    const Change& change = comparison.changes[sample];
    for (const double amount : {change.before, change.after, std::sqrt(change.variance)})
      numbers.add_signed(std::llround(amount * kFine));
  };
  write_page(comparison.profile, view, std::move(header), add_values, out);
}

}  // namespace prof
