#include "jit/hide_runtime.h"

#include <algorithm>

#include "jit/runtimes/runtime.h"

namespace prof {
namespace {

enum class Role : uint8_t {
  kOther,
  kUsers,     ///< Generated from the user's code.
  kRuntime,   ///< The runtime's own native code, which is of interest where the user's code has called it.
  kPlumbing,  ///< Never of interest.
  kRemark,
};

std::vector<Role> roles_of(const Profile& profile) {
  std::set<const Runtime*> present;
  for (const Binary& binary : profile.binaries) present.insert(runtime_of_module(binary.path));
  present.erase(nullptr);
  std::vector<Role> roles;
  for (const Location& location : profile.locations) {
    const Function& function = profile.functions[location.lines.back().function];
    const bool is_generated = profile.path_of(location) == kJitPath;
    const bool is_runtimes = runtime_of_module(profile.path_of(location)) != nullptr;
    const std::optional<JitName> managed =
        tidy_name(function.system_name, nullptr);  // Julia also compiles ahead of time.
    const auto calls_it_plumbing = [&](const Runtime* runtime) {
      return runtime->is_plumbing(function.name, function.file);
    };
    Role role = is_generated ? Role::kUsers : is_runtimes ? Role::kRuntime : Role::kOther;
    if ((role != Role::kOther || managed) && std::ranges::any_of(present, calls_it_plumbing)) role = Role::kPlumbing;
    roles.push_back(profile.is_remark(location) ? Role::kRemark : role);
  }
  return roles;
}

}  // namespace

void hide_runtime(Profile& profile) {
  const std::vector<Role> roles = roles_of(profile);
  for (Sample& sample : profile.samples) {
    std::vector<uint32_t>& stack = sample.locations;
    const auto is_users = [&](uint32_t location) { return roles[location] == Role::kUsers; };
    const auto innermost = static_cast<size_t>(std::ranges::find_if(stack, is_users) - stack.begin());
    if (innermost == stack.size()) continue;
    const auto outer_end =
        static_cast<size_t>(std::ranges::find_if(stack.rbegin(), stack.rend(), is_users).base() - stack.begin());
    std::vector<uint32_t> kept;
    uint32_t seam = 0;
    for (size_t depth = 0; depth < stack.size(); ++depth) {
      const Role role = roles[stack[depth]];
      const bool is_hidden =
          role == Role::kPlumbing || (role == Role::kRuntime && depth > innermost) || depth >= outer_end;
      if (is_hidden && role != Role::kRemark) continue;
      kept.push_back(stack[depth]);
      if (depth < sample.seam) ++seam;
    }
    stack = std::move(kept);
    sample.seam = seam;
  }
}

}  // namespace prof
