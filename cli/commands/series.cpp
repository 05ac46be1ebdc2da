#include "cli/commands/series.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include "cli/terminal/closing.h"

namespace prof {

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

void make_patterns(OutputOptions& output, Nanoseconds every) {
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

Outputs::Outcome Series::write(const Profile& period) const {
  Outputs::Outcome outcome;
  OutputOptions one = output_;
  for (const std::string& pattern : output_.paths) {
    one.paths = {OutputFile::is_stream(pattern) ? pattern : expand_pattern(pattern, name_)};
    try {
      const Outputs::Outcome part = Outputs(one, false).write(period);
      outcome.written.insert(outcome.written.end(), part.written.begin(), part.written.end());
      outcome.failures.insert(outcome.failures.end(), part.failures.begin(), part.failures.end());
    } catch (const Error& error) {
      outcome.failures.emplace_back(error.what());
    }
  }
  return outcome;
}

void Series::add(const Profile& period) {
  constexpr int kMostRescues = 10;  // More could fill the temporary folder too.
  ++name_.number;
  name_.unix_seconds = std::max(period.start_time / kSecond, name_.unix_seconds + 1);
  Outputs::Outcome outcome = write(period);
  if (outcome.written.empty() && rescues_++ < kMostRescues) rescue(period, outcome);
  has_failed_ |= !announce_period(period, outcome, stats_, console_);
  for (size_t index = 0; keep_ && index < kept_.size(); ++index) {
    const std::string& pattern = output_.paths[index];
    if (OutputFile::is_stream(pattern)) continue;
    const std::string path = expand_pattern(pattern, name_);
    if (std::ranges::count(outcome.written, path) > 0) kept_[index].push_back(path);
  }
  for (const std::string& path : outcome.written) hook_.add(path);
  prune();
}

void Series::prune() {
  for (std::deque<std::string>& paths : kept_) {
    const auto newest = paths.end() - static_cast<ptrdiff_t>(std::min(paths.size(), keep_.value_or(SIZE_MAX)));
    const auto spent =
        std::stable_partition(paths.begin(), newest, [&](auto& path) { return hook_.still_needs(path); });
    std::for_each(spent, newest, [](const std::string& path) { unlink(path.c_str()); });
    paths.erase(spent, newest);
  }
}

}  // namespace prof
