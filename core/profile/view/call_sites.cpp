#include "core/profile/view/call_sites.h"

#include "core/base/text.h"
#include "core/profile/origin.h"
#include "core/profile/view/spelling.h"

namespace prof {
namespace {

/// glibc's functions jump to these, and leave no frame of their own.
std::string name_as_called(const std::string& name) {
  if (name == "__pthread_clockjoin_ex") return "pthread_join";
  if (name == "__pthread_mutex_unlock_usercnt") return "pthread_mutex_unlock";
  return name.starts_with("__new_sem_wait_slow") ? "sem_wait" : spelled(name);
}

}  // namespace

bool has_call_site(std::string_view label) {
  return label == kWaitingLabel || label == kBlockedLabel || label == kRunnableLabel || label == kWakingLabel ||
         label == kEarlierLabel;
}

CallSite call_site_of(const Profile& profile, uint32_t stack) {
  CallSite native;
  const Line* managed_call = nullptr;
  for (const uint32_t index : profile.stacks.frames(stack)) {
    const Location& location = profile.locations[index];
    const std::string_view path = profile.path_of(location);
    if (path == kKernelPath || profile.is_remark(location)) continue;
    for (const Line& line : location.lines) {
      const Function& function = profile.functions[line.function];
      const bool is_own = !is_standard(function, path);
      if (function.name == "_start" ||
          (!is_own && starts_with_any(function.name, {"__libc_start_", "start_thread", "clone"})))
        continue;
      // A runtime's stubs have no file, and in .NET no method has.
      if (path == kJitPath && (!function.file.empty() || function.name.find("::") != std::string::npos)) {
        if (is_own) return {managed_call != nullptr ? managed_call : native.call, &line, location.binary};
        managed_call = &line;
      } else if (native.own == nullptr) {
        native = is_own ? CallSite{native.call, &line, location.binary} : CallSite{&line};
      }
    }
  }
  return managed_call != nullptr ? CallSite{native.call, managed_call} : native;
}

std::string call_site_name(const Profile& profile, const CallSite& site, std::string_view label) {
  const auto name_of = [&](const Line* line) { return name_as_called(profile.functions[line->function].name); };
  const bool has_call =
      site.call != nullptr && (site.own == nullptr || (label != kRunnableLabel && label != kEarlierLabel));
  std::string name(label);
  if (has_call) name += ' ' + name_of(site.call);
  if (site.own != nullptr) name += (has_call ? " from " : " in ") + name_of(site.own);
  return name;
}

}  // namespace prof
