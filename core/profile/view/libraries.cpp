#include "core/profile/view/libraries.h"

#include <algorithm>

#include "core/base/text.h"

namespace prof {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

/// By the first part of its package's path.
bool is_gos(std::string_view name) {
  constexpr std::string_view kRoots =
      " archive bufio bytes cmp compress container context crypto database debug embed encoding errors expvar flag fmt "
      "go "
      "hash html image index internal io iter log maps math mime net os path plugin reflect regexp runtime slices sort "
      "strconv strings structs sync syscall testing text time unicode unique unsafe vendor weak ";
  const size_t end = name.find_first_of("./");
  const bool is_host =
      end < name.find('/') && name.find('/') < name.find_first_of("([");  // As in "go.uber.org/zap.New".
  return end != std::string_view::npos && !is_host &&
         kRoots.find(' ' + std::string(name.substr(0, end)) + ' ') != std::string_view::npos;
}

bool has_standard_name(std::string_view name) {
  const auto is_rusts = [](std::string_view path) {
    return starts_with_any(path, {"std::", "core::", "alloc::", "hashbrown::"});
  };
  if (!name.starts_with('<'))
    return is_rusts(name) || starts_with_any(name, {"__gnu_cxx::", "__cxxabiv1::", "__rust", "__rdl_"});
  // A trait's method is the user's if the type is, or the trait.
  name.remove_prefix(std::min(name.find_first_not_of("<&*["), name.size()));
  if (name.starts_with("mut ")) name.remove_prefix(4);
  const size_t as = name.rfind(" as ");
  const bool is_path = name.find("::") < name.find_first_of("<> ");
  return (!is_path || is_rusts(name)) && (as == std::string_view::npos || is_rusts(name.substr(as + 4)));
}

}  // namespace

bool is_standard_library(const Function& function, std::string_view path) {
  const std::string& file = function.file;
  if (path == kJitPath || path == kKernelPath) return false;
  if (starts_with_any(base_name(path), {"libstdc++.", "libc++.", "libc++abi.", "libstd-"})) return true;
  if (file.empty()) return has_standard_name(function.name) || is_gos(function.name);
  if (file.ends_with(".rs"))
    return starts_with_any(file, {"/rustc/", "/rust/deps/", "library/"}) ||
           has_any(file, {"/library/core/", "/library/alloc/", "/library/std/"});
  if (file.ends_with(".go") || file.ends_with(".s"))
    return is_gos(function.name) || has_any(file, {"/src/runtime/", "/src/internal/bytealg/"});
  return has_any(file, {"/c++/", "/libstdc++-v3/", "/libcxx/"});
}

bool is_library_code(const Function& function, std::string_view path) {
  return path == kKernelPath || path == "[vdso]" ||
         (starts_with_any(path, {"/usr/lib", "/lib"}) && has_any(path, {".so"})) || function.name.ends_with("@plt") ||
         is_standard_library(function, path);
}

std::optional<FunctionAt> first_users_function(const Profile& profile, const Sample& sample) {
  for (const uint32_t frame : profile.locations_of(sample)) {
    const Location& location = profile.locations[frame];
    if (profile.is_remark(location)) continue;
    for (const Line& line : location.lines) {
      if (!is_library_code(profile.functions[line.function], profile.path_of(location)))
        return FunctionAt{line.function, location.binary};
    }
  }
  return std::nullopt;
}

std::optional<UsersCaller> users_caller_of(const Profile& profile, std::string_view function) {
  const size_t value = profile.value_index({});
  std::map<std::string_view, double> sums;
  double all = 0;
  for (const Sample& sample : profile.samples) {
    if (sample.stack == StackTable::kEmpty ||
        profile.functions[profile.locations[profile.stacks[sample.stack].frame].lines.front().function].name !=
            function)
      continue;
    all += static_cast<double>(sample.values[value]);
    if (const std::optional<FunctionAt> caller = first_users_function(profile, sample))
      sums[profile.functions[caller->function].name] += static_cast<double>(sample.values[value]);
  }
  const auto most = std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; });
  if (most == sums.end() || most->first == function || most->first == "_start" || function.starts_with('['))
    return std::nullopt;
  return UsersCaller{std::string(most->first), most->second >= 0.9 * all};
}

}  // namespace prof
