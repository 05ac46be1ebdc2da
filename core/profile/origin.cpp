#include "core/profile/origin.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/profile/profile.h"

namespace prof {
namespace {

/// The folder that a runtime is installed in, with its slash; failing that, its own file.
std::string_view home_of(std::string_view path) {
  for (const std::string_view part : {"/lib/", "/bin/", "/shared/"}) {
    const size_t place = path.rfind(part);
    // Users keep their own programs beside one in /usr/local or in their home.
    if (place != std::string_view::npos &&
        std::ranges::count(path.substr(0, place), '/') > (path.starts_with("/opt/") ? 1 : 2))
      return path.substr(0, place + 1);
  }
  return path;
}

}  // namespace

Origin origin_of(std::string_view path, const Circumstances& seen) {
  const auto is_within = [&](std::string_view folder) { return path.find(folder) != std::string_view::npos; };
  if (std::ranges::any_of(std::array{"/site-packages/", "/node_modules/", "/.nuget/", "/.julia/", "/.rustup/",
                                     "dotnet/shared/", "dotnet/host/", "dotnet/dotnet"},
                          is_within))
    return Origin::kPrebuilt;
  if (starts_with_any(path, {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/usr/share/", "/lib/", "/lib64/", "/bin/",
                             "/sbin/", "/nix/store/", "/snap/", "["}))
    return Origin::kSystem;
  // Only prof's own recordings say which runtimes ran.
  if (std::ranges::any_of(std::array{"/dist-packages/", "/lib-dynload/", "/libpython3", "/.pyenv/", "/libjvm.so",
                                     "/.sdkman/", "/libjulia", "/.nvm/"},
                          is_within) ||
      path.ends_with("/bin/node"))
    return Origin::kPrebuilt;
  const auto holds = [&](const auto& runtime) {
    return !runtime.second.empty() && path.starts_with(home_of(runtime.second));
  };
  return std::ranges::any_of(seen.runtimes, holds) ? Origin::kPrebuilt : Origin::kOwn;
}

bool is_standard(const Function& function, std::string_view path) {
  const std::string_view file = function.file;
  const auto is_within = [&](std::string_view folder) { return file.find(folder) != std::string_view::npos; };
  if (path == kJitPath) {
    return starts_with_any(function.name, {"java.", "jdk.", "sun.", "System."}) ||
           starts_with_any(file, {"node:", "<frozen ", "<internal:"}) ||
           ((is_within("/lib/python3") || is_within("/lib/ruby/")) && !is_within("-packages/") && !is_within("/gems/"));
  }
  const std::string_view name = std::string_view(function.name).substr(function.name.starts_with('<') ? 1 : 0);
  return starts_with_any(base_name(path), {kKernelPath, "[vdso]", "libc.so", "libc-", "libpthread", "librt.", "ld-",
                                           "libstdc++", "libc++", "libgcc_s", "libstd-"}) ||
         starts_with_any(name, {"std::", "core::", "alloc::", "__", "pthread_", "futex_", "sem_", "runtime.", "sync.",
                                "syscall.", "internal/"});
}

}  // namespace prof
