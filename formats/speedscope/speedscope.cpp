#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "core/profile/view/frame_table.h"
#include "formats/pictures.h"
#include "formats/summary/summary.h"

namespace prof {

void write_speedscope(const Profile& profile, const View& view, const ByteSink& out) {
  using Json = nlohmann::ordered_json;
  const size_t value = profile.value_index(view.value);
  const ValueType& type = profile.value_types[value];
  FrameTable table(profile, view);
  table.find_lines(profile);
  Json frames = Json::array();
  for (const ShownFrame& frame : table.frames()) {
    Json& entry = frames.emplace_back(Json{{"name", frame.name}});
    if (!frame.file.empty()) entry["file"] = frame.file;
    if (frame.line != 0) entry["line"] = frame.line;
  }
  const std::string name = Json(title_of(profile)).dump();
  const bool is_known_unit = type.unit == "nanoseconds" || type.unit == "microseconds" || type.unit == "bytes";
  out(fmt::format(
      R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"prof","name":{},"shared":{{"frames":{}}},)"
      R"("profiles":[{{"type":"sampled","name":{},"unit":"{}","startValue":0,"samples":[)",
      name, frames.dump(), name, is_known_unit ? type.unit : "none"));
  // The stacks are many, so they go out as they are made.
  constexpr size_t kChunk = 64 << 10;
  std::string text;
  std::string weights;
  std::vector<uint32_t> stack;
  int64_t total = 0;
  for (const Sample& sample : profile.samples) {
    if (sample.values[value] <= 0) continue;
    table.list(sample, stack);
    const char* comma = total == 0 ? "" : ",";
    text += fmt::format("{}[{}]", comma, fmt::join(stack, ","));
    (weights += comma) += type.plain_text(sample.values[value]);
    total += sample.values[value];
    if (text.size() > kChunk) out(std::exchange(text, {}));
  }
  out(fmt::format(R"({}],"weights":[{}],"endValue":{}}}]}})"
                  "\n",
                  text, weights, type.plain_text(total)));
}

}  // namespace prof
