#include "symbolize/location_table.h"

#include "core/base/text.h"

namespace prof {

std::vector<Line> LocationTable::lines_of(const SourceFrames& frames) {
  std::vector<Line> lines;
  lines.reserve(frames.size());
  for (const SourceFrame& frame : frames) {
    const auto [known, is_new] = functions_.try_emplace({frame.name, frame.system_name, frame.file});
    if (is_new) {
      known->second = append(profile_.functions,
                             Function{printable(frame.name), printable(frame.system_name), printable(frame.file)});
    }
    lines.push_back({known->second, frame.line});
  }
  return lines;
}

uint32_t LocationTable::label(std::string_view label) {
  const auto [known, is_new] = labels_.try_emplace(std::string(label));
  if (is_new) known->second = append(profile_.locations, Location{.lines = lines_of({{.name = std::string(label)}})});
  return known->second;
}

void LocationTable::join_split_functions(Sample& sample) {
  while (is_part_.size() < profile_.functions.size()) {
    is_part_.push_back(profile_.functions[is_part_.size()].system_name.find(".part.") != std::string::npos);
  }
  std::vector<uint32_t>& stack = sample.locations;
  for (size_t caller = stack.size(); caller-- > 1;) {
    const uint32_t part = profile_.locations[stack[caller - 1]].lines.back().function;
    if (!is_part_[part]) continue;
    Location location = profile_.locations[stack[caller]];
    const uint32_t head = location.lines.front().function;
    if (is_part_[head] || profile_.functions[head].name != profile_.functions[part].name) continue;
    if (location.lines.size() == 1) {
      stack.erase(stack.begin() + static_cast<ptrdiff_t>(caller));
      if (caller < sample.seam) --sample.seam;
      continue;
    }
    const auto [known, is_new] = without_innermost_.try_emplace(stack[caller]);
    location.lines.erase(location.lines.begin());
    if (is_new) known->second = append(profile_.locations, std::move(location));
    stack[caller] = known->second;
  }
}

}  // namespace prof
