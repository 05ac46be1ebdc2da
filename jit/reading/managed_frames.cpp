#include "jit/reading/managed_frames.h"

#include <ranges>

namespace prof {

uint32_t ManagedFrames::function(const Runtime& runtime, std::string name, std::string file) {
  constexpr size_t kMostText = 256 << 20;
  const size_t size = sizeof(Named) + name.size() + file.size();
  Named named{&runtime, std::move(name), std::move(file)};
  if (const auto known = function_ids_.find(named); known != function_ids_.end()) return known->second;
  if (text_size_ > kMostText) return 0;
  text_size_ += size;
  auto& [key, id] = *function_ids_.emplace(std::move(named), 0).first;
  return id = append(functions_, &key);
}

uint32_t ManagedFrames::frame(std::span<const Place> places) {
  constexpr size_t kMostFrames = 8 << 20;
  uint32_t id = 0;
  for (const Place& place : places | std::views::reverse) {
    const Nested nested{place, id};
    if (place.function == 0 || (frames_.size() == kMostFrames && !frame_ids_.contains(nested))) return 0;
    id = intern(frames_, frame_ids_, nested);
  }
  return id;
}

std::vector<GeneratedCode> ManagedFrames::describe(uint32_t frame) const {
  std::vector<GeneratedCode> codes;
  for (; frame != 0; frame = frames_[frame].second) {
    const Place& place = frames_[frame].first;
    const auto& [runtime, name, file] = *functions_[place.function];
    codes.push_back({.runtime = runtime, .name = name, .file = file, .line = place.line});
  }
  return codes;
}

}  // namespace prof
