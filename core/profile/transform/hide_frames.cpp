#include "core/profile/transform/hide_frames.h"

#include "core/profile/transform/rewrite.h"

namespace prof {

bool hide_frames(Profile& profile, absl::FunctionRef<bool(const Location&, const Function&)> is_hidden) {
  bool has_hidden = false;
  std::vector<bool> is_gone;
  for (Location& location : profile.locations) {
    std::vector<Line> kept = location.lines;
    if (!profile.is_remark(location))
      has_hidden |= std::erase_if(kept, [&](const Line& line) {
                      return is_hidden(location, profile.functions[line.function]);
                    }) > 0;
    is_gone.push_back(kept.empty());
    if (!kept.empty()) location.lines = std::move(kept);
  }
  if (!has_hidden) return false;
  std::vector<bool> had_frames;
  had_frames.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) had_frames.push_back(sample.stack != StackTable::kEmpty);
  rewrite_frames(profile, [&](StackTable& stacks, uint32_t parent, uint32_t location) {
    return is_gone[location] ? parent : stacks.child(parent, location);
  });
  const uint32_t nothing_left = profile.stacks.child(StackTable::kEmpty, profile.add_label(kHiddenLabel));
  for (size_t index = 0; index < had_frames.size(); ++index) {
    if (had_frames[index] && profile.samples[index].stack == StackTable::kEmpty)
      profile.samples[index].stack = nothing_left;
  }
  return true;
}

}  // namespace prof
