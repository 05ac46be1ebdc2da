#include "core/deliver/series.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/process/procfs.h"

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

/// Empty unless `pattern` could have given `name`. The time is left out.
std::optional<PeriodName> match_pattern(std::string_view pattern, std::string_view name, PeriodName found = {}) {
  constexpr std::string_view kTime = "00000000T000000Z";
  if (pattern.empty() || name.empty()) return pattern == name ? std::optional(found) : std::nullopt;
  const char field = pattern.size() > 1 && pattern[0] == '%' ? pattern[1] : '\0';
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  if (field == 't') {
    const auto fits = [&](char letter, char model) { return model == '0' ? is_digit(letter) : letter == model; };
    if (!std::ranges::equal(name.substr(0, kTime.size()), kTime, fits)) return std::nullopt;
    return match_pattern(pattern.substr(2), name.substr(kTime.size()), found);
  }
  if (field != 'n' && field != 'p')
    return pattern[0] == name[0] ? match_pattern(pattern.substr(field == '%' ? 2 : 1), name.substr(1), found)
                                 : std::nullopt;
  for (size_t length = 1; length <= std::min<size_t>(name.size(), 9) && name[0] != '0' && is_digit(name[length - 1]);
       ++length) {
    const int32_t number = parse_integer<int32_t>(name.substr(0, length)).value_or(0);
    field == 'n' ? found.number = number : found.pid = number;
    if (const std::optional<PeriodName> whole = match_pattern(pattern.substr(2), name.substr(length), found))
      return whole;
  }
  return std::nullopt;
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

// The files of another process that still runs may be another prof's.
void Series::resume(std::span<const std::string> patterns, int32_t pid, AfterWrite& hook) {
  namespace fs = std::filesystem;
  for (const std::string& pattern : patterns) {
    if (OutputFile::is_stream(pattern)) continue;
    patterns_.push_back(pattern);
    const std::string folder = pattern.substr(0, pattern.rfind('/') + 1);
    std::vector<std::tuple<fs::file_time_type, int64_t, std::string>> earlier;
    std::error_code error;
    for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      const std::optional<PeriodName> match = match_pattern(pattern.substr(folder.size()), name);
      std::error_code gone;
      if (!match || !entry->is_regular_file(gone) || (match->pid != 0 && match->pid != pid && !has_exited(match->pid)))
        continue;
      earlier.emplace_back(entry->last_write_time(gone), match->number, folder + name);
      if (match->pid == 0 || match->pid == pid) name_.number = std::max(name_.number, match->number);
    }
    std::ranges::sort(earlier);
    for (const auto& [time, number, path] : earlier) {
      if (keep_) kept_[pattern].push_back(path);
      hook.resume(path);
    }
  }
}

Outputs::Outcome Series::write(const Profile& period, Outputs& outputs) {
  name_ = {name_.number + 1, std::max(period.start_time / kSecond, name_.unix_seconds + 1),
           period.facts.pids.empty() ? getpid() : period.facts.pids.front()};
  const auto is_taken = [&](const std::string& pattern) {
    return access(expand_pattern(pattern, name_).c_str(), F_OK) == 0;
  };
  while (std::ranges::any_of(patterns_, is_taken)) name_ = {name_.number + 1, name_.unix_seconds + 1, name_.pid};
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
