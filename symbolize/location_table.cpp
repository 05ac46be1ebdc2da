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
      known->second = append(profile_.functions, Function{printable(frame.name), printable(frame.system_name),
                                                          printable(frame.file), frame.start_line});
    }
    lines.push_back({known->second, frame.line});
  }
  return lines;
}

uint32_t LocationTable::label(std::string_view label) {
  const auto [known, is_new] = labels_.try_emplace(std::string(label));
  if (is_new) known->second = profile_.add_label(label);
  return known->second;
}

uint32_t LocationTable::call(uint32_t parent, uint32_t location) {
  while (is_part_.size() < profile_.functions.size()) {
    is_part_.push_back(profile_.functions[is_part_.size()].system_name.find(".part.") != std::string::npos);
  }
  while (is_in_part_.size() <= location)
    is_in_part_.push_back(is_part_[profile_.locations[is_in_part_.size()].lines.back().function]);
  StackTable& stacks = profile_.stacks;
  if (!is_in_part_[location] || parent == StackTable::kEmpty) return stacks.child(parent, location);
  const uint32_t part = profile_.locations[location].lines.back().function;
  const StackTable::Node caller = stacks[parent];
  Location rest = profile_.locations[caller.frame];
  const uint32_t head = rest.lines.front().function;
  if (is_part_[head] || profile_.functions[head].name != profile_.functions[part].name)
    return stacks.child(parent, location);
  rest.lines.erase(rest.lines.begin());
  parent = caller.parent;
  if (!rest.lines.empty()) {
    const auto [known, is_new] = without_innermost_.try_emplace(caller.frame);
    if (is_new) known->second = append(profile_.locations, std::move(rest));
    parent = stacks.child(parent, known->second);
  }
  return stacks.child(caller.is_seam != 0 ? stacks.as_seam(parent) : parent, location);
}

}  // namespace prof
