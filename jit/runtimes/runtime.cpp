#include "jit/runtimes/runtime.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>

#include "core/base/text.h"

namespace prof {

std::span<const Runtime* const> runtimes() {
  static constexpr std::array kAll = {&node::kRuntime,   &julia::kRuntime, &java::kRuntime, &python::kRuntime,
                                      &dotnet::kRuntime, &ruby::kRuntime,  &php::kRuntime};
  return kAll;
}

const Runtime* runtime_of_module(std::string_view path) {
  const auto found =
      std::ranges::find_if(runtimes(), [&](const Runtime* runtime) { return runtime->is_own_module(base_name(path)); });
  return found == runtimes().end() ? nullptr : *found;
}

const Runtime* runtime_linked_into(const Module& program) {
  const auto found = std::ranges::find_if(runtimes(), [&](const Runtime* runtime) {
    return program.elf && runtime->is_linked_into != nullptr && runtime->is_linked_into(*program.elf);
  });
  return found == runtimes().end() ? nullptr : *found;
}

std::optional<Recipe> find_recipe(const Mapping& mapping, bool is_program) {
  const Runtime* runtime = runtime_of_module(mapping.module->path);
  if (runtime == nullptr && is_program) runtime = runtime_linked_into(*mapping.module);
  return runtime == nullptr || runtime->recipe_for == nullptr ? std::nullopt : runtime->recipe_for(mapping);
}

std::optional<JitName> tidy_name(std::string_view raw, const Runtime* runtime) {
  for (const Runtime* candidate : runtimes()) {
    if (candidate->tidy == nullptr || (candidate != runtime && !candidate->has_distinct_names)) continue;
    if (std::optional<JitName> name = candidate->tidy(raw); name && !name->name.empty()) return name;
  }
  return std::nullopt;
}

std::string NamelessProcess::explain_variable(const char* name, std::string_view value,
                                              std::string_view settings) const {
  if (view.variable(name).find(value) != std::string_view::npos)
    return std::string(has_generated_frames ? kCauseNotKnown : "");
  if (launch == nullptr) return fmt::format("start it with {}", settings);
  if (launch->environment.contains(name)) {
    // A process that was gone when prof looked has shown nothing.
    if (view.environment.empty()) return std::string(kCauseNotKnown);
    return fmt::format("prof's {} did not reach it, so let that through, or start it with {}", name, settings);
  }
  if (is_off) return "leave out --jit=off";
  if (!Launch::can_write("/tmp")) return "run it where it can write to /tmp";
  if (Launch::setting(name).empty()) return std::string(kCauseNotKnown);
  return fmt::format("prof keeps your own {}, so unset that", name);
}

std::string Launch::setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void Launch::prepend(const char* name, const std::string& words) {
  const std::string own = setting(name);
  environment[name] = own.empty() ? words : words + ' ' + own;
}

bool Launch::can_write(const char* folder) {
  struct statvfs disk {};
  return faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0 && statvfs(folder, &disk) == 0 &&
         disk.f_bavail > 0;  // Which also rules out /proc and /sys, where root passes the first test.
}

}  // namespace prof
