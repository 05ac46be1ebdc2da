#include "core/profile/transform/rewrite.h"

namespace prof {

void rewrite_frames(Profile& profile, absl::FunctionRef<uint32_t(StackTable&, uint32_t, uint32_t)> step) {
  const StackTable old = std::exchange(profile.stacks, {});
  StackRewriter rewriter(old, profile.stacks);
  profile.for_each_stack([&](uint32_t& stack) {
    stack = rewriter.rewrite(
        stack, [&](uint32_t parent, uint32_t node) { return step(profile.stacks, parent, old[node].frame); });
  });
}

void rewrite_stacks(Profile& profile, absl::FunctionRef<void(std::vector<uint32_t>&)> change) {
  const StackTable old = std::exchange(profile.stacks, {});
  std::vector<uint32_t> known(old.size(), kNoIndex);
  std::vector<uint32_t> locations;
  profile.for_each_stack([&](uint32_t& stack) {
    uint32_t& result = known[stack];
    if (result == kNoIndex) {
      locations.clear();
      for (const uint32_t location : old.frames(stack)) locations.push_back(location);
      change(locations);
      const auto inner = std::span(locations).first(old.seam_of(stack));
      const size_t seam = inner.size() - static_cast<size_t>(std::ranges::count(inner, kNoIndex));
      std::erase(locations, kNoIndex);
      result = profile.stacks.add(locations, seam);
    }
    stack = result;
  });
}

}  // namespace prof
