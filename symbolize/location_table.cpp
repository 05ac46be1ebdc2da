#include "symbolize/location_table.h"

#include "core/base/text.h"

namespace prof {

std::vector<Line> LocationTable::lines_of(const SourceFrames& frames) {
  std::vector<Line> lines;
  lines.reserve(frames.size());
  for (const SourceFrame& frame : frames) {
    // Neighbouring addresses mostly share their function, and hashing long names is costly.
    const auto is_latest = [&](const Function& other) {
      return other.name == frame.name && other.system_name == frame.system_name && other.file == frame.file;
    };
    if (!profile_.functions.empty() && is_latest(profile_.functions.back())) {
      lines.push_back({static_cast<uint32_t>(profile_.functions.size() - 1), frame.line});
      continue;
    }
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
  while (is_in_part_.size() < profile_.locations.size())
    is_in_part_.push_back(is_part_[profile_.locations[is_in_part_.size()].lines.back().function]);
  std::vector<uint32_t>& stack = sample.locations;
  for (size_t caller = stack.size(); caller-- > 1;) {
    if (!is_in_part_[stack[caller - 1]]) continue;
    const uint32_t part = profile_.locations[stack[caller - 1]].lines.back().function;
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
