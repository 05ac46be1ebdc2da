#include "core/profile/transform/hide_runtime.h"

#include <algorithm>

#include "core/profile/transform/rewrite.h"

namespace prof {

void hide_runtime(Profile& profile, const std::vector<FrameRole>& roles) {
  rewrite_stacks(profile, [&](std::vector<uint32_t>& stack) {
    const auto is_users = [&](uint32_t location) { return roles[location] == FrameRole::kUsers; };
    const auto innermost = std::ranges::find_if(stack, is_users);
    if (innermost == stack.end()) return;
    const auto outer_end = std::find_if(stack.rbegin(), stack.rend(), is_users).base();
    for (auto frame = stack.begin(); frame != stack.end(); ++frame) {
      const FrameRole role = roles[*frame];
      const bool is_hidden =
          role == FrameRole::kPlumbing || (role == FrameRole::kRuntime && frame > innermost) || frame >= outer_end;
      if (is_hidden && role != FrameRole::kRemark) *frame = kNoIndex;
    }
  });
}

}  // namespace prof
