#include "jit/runtimes/frame_roles.h"

#include <algorithm>

#include "jit/runtimes/runtime.h"

namespace prof {

std::vector<FrameRole> frame_roles_of(const Profile& profile) {
  std::set<const Runtime*> present;
  for (const Binary& binary : profile.binaries) present.insert(runtime_of_module(binary.path));
  present.erase(nullptr);
  std::vector<FrameRole> roles;
  for (const Location& location : profile.locations) {
    const Function& function = profile.functions[location.lines.back().function];
    const bool is_generated = profile.path_of(location) == kJitPath;
    const bool is_runtimes = runtime_of_module(profile.path_of(location)) != nullptr;
    const std::optional<JitName> managed =
        tidy_name(function.system_name, nullptr);  // Julia also compiles ahead of time.
    const auto calls_it_plumbing = [&](const Runtime* runtime) {
      return runtime->is_plumbing(function.name, function.file);
    };
    FrameRole role = is_generated ? FrameRole::kUsers : is_runtimes ? FrameRole::kRuntime : FrameRole::kOther;
    if ((role != FrameRole::kOther || managed) && std::ranges::any_of(present, calls_it_plumbing))
      role = FrameRole::kPlumbing;
    roles.push_back(profile.is_remark(location) ? FrameRole::kRemark : role);
  }
  return roles;
}

}  // namespace prof
