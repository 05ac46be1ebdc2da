#include "core/deliver/series.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include "core/base/error.h"

namespace prof {
namespace {

std::string expand_pattern(const std::string& pattern, const PeriodName& name) {
  std::string path;
  for (size_t index = 0; index < pattern.size(); ++index) {
    if (pattern[index] != '%') {
      path += pattern[index];
      continue;
    }
    switch (pattern[++index]) {
      case 'n': path += std::to_string(name.number); break;
      case 't': path += fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time_t{name.unix_seconds})); break;
      case 'p': path += std::to_string(name.pid); break;
      case '%': path += '%'; break;
      default: throw UsageError(fmt::format("a % in '{}' stands for nothing", pattern), "use %n, %t, %p or %%");
    }
  }
  return path;
}

}  // namespace

void make_patterns(OutputPlan& output, Nanoseconds every) {
  const bool has_own_second = every >= kSecond;
  if (output.paths.empty()) {
    const Format* format = output.format != nullptr ? output.format : format_of_path(kDefaultProfile);
    output.paths.push_back(fmt::format("prof.{}{}", has_own_second ? "%t" : "%n", format->extensions.front()));
  }
  for (std::string& path : output.paths) {
    if (OutputFile::is_stream(path)) continue;
    if (const size_t slash = path.rfind('/'); slash != std::string::npos && path.find('%') < slash)
      throw UsageError(fmt::format("'{}' has a % in the name of a folder", path), "use % only after the last /");
    if (expand_pattern(path, {}) == expand_pattern(path, {.number = 1, .unix_seconds = has_own_second ? 1 : 0}))
      path = with_tag(path, "%n", format_of_path(path));
  }
}

Outputs::Outcome Series::write(const Profile& period, Outputs& outputs) {
  name_ = {name_.number + 1, std::max(period.start_time / kSecond, name_.unix_seconds + 1),
           period.facts.pids.empty() ? getpid() : period.facts.pids.front()};
  std::map<std::string, std::string> patterns;
  Outputs::Outcome outcome = outputs.write(period, [&](const std::string& pattern, const Format& /*format*/) {
    return OutputFile::is_stream(pattern) ? pattern
                                          : patterns.emplace(expand_pattern(pattern, name_), pattern).first->first;
  });
  for (const auto& [path, pattern] : patterns) {
    if (keep_ && std::ranges::count(outcome.written, path) > 0) kept_[pattern].push_back(path);
  }
  return outcome;
}

void Series::prune(const AfterWrite& hook) {
  for (auto& [pattern, paths] : kept_) {
    const auto newest = paths.end() - static_cast<ptrdiff_t>(std::min(paths.size(), keep_.value_or(SIZE_MAX)));
    const auto spent = std::stable_partition(paths.begin(), newest, [&](auto& path) { return hook.still_needs(path); });
    std::for_each(spent, newest, [](const std::string& path) { unlink(path.c_str()); });
    paths.erase(spent, newest);
  }
}

}  // namespace prof
