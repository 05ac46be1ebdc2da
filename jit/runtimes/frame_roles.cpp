#include "jit/runtimes/frame_roles.h"

#include <algorithm>

#include "core/profile/transform/waits.h"
#include "jit/runtimes/runtime.h"

namespace prof {
namespace {

/// By binary; null for one that is no runtime's.
std::vector<const Runtime*> runtimes_in(const Profile& profile) {
  std::vector<const Runtime*> found;
  found.reserve(profile.binaries.size());
  for (const Binary& binary : profile.binaries) found.push_back(runtime_of_module(binary.path));
  for (const Location& location : profile.locations) {
    const std::string& name = profile.functions[location.lines.back().function].name;
    const auto owner = std::ranges::find(runtimes(), name, &Runtime::landmark);
    if (location.binary != kNoIndex && !name.empty() && owner != runtimes().end() &&
        profile.path_of(location) != kJitPath)
      found[location.binary] = *owner;
  }
  return found;
}

}  // namespace

std::vector<FrameRole> frame_roles_of(const Profile& profile) {
  const std::vector<const Runtime*> owners = runtimes_in(profile);
  std::set<const Runtime*> present(owners.begin(), owners.end());
  present.erase(nullptr);
  std::vector<FrameRole> roles;
  for (const Location& location : profile.locations) {
    const Function& function = profile.functions[location.lines.back().function];
    const bool is_generated = profile.path_of(location) == kJitPath;
    const bool is_runtimes = location.binary != kNoIndex && owners[location.binary] != nullptr;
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

std::optional<Profile> for_ranking(const Profile& profile) {
  const auto is_interpreter = [](const Runtime* runtime) {
    return runtime != nullptr && runtime->recipe_for != nullptr;
  };
  const bool has_interpreter = std::ranges::any_of(runtimes_in(profile), is_interpreter);
  if (!has_interpreter && !has_waits(profile)) return std::nullopt;
  Profile copy = profile;
  if (has_interpreter) {
    std::vector<FrameRole> roles = frame_roles_of(profile);
    std::ranges::replace(roles, FrameRole::kRuntime, FrameRole::kPlumbing);
    hide_runtime(copy, roles);
  }
  name_waits(copy);
  return copy;
}

}  // namespace prof
