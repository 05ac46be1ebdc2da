// Numbers, durations, sizes and commands as they are written on the command line.
#include <fmt/format.h>

#include <algorithm>
#include <map>

// libiberty.h would otherwise declare basename() in a way that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty.h>

#include "cli/options/command_line.h"
#include "core/base/text.h"
#include "core/process/helper_program.h"

namespace prof {
namespace {

/// The number that starts `text`, times the factor of the unit that follows it.
std::optional<double> with_unit(const std::string& text, const std::map<std::string_view, int64_t>& units) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  const auto unit = units.find({rest, end});
  if (error != std::errc{} || unit == units.end()) return std::nullopt;
  return number * static_cast<double>(unit->second);
}

int64_t within(std::optional<double> value, int64_t least, int64_t most, const std::string& given,
               const std::string& fix) {
  if (value >= static_cast<double>(least) && value <= static_cast<double>(most))
    return static_cast<int64_t>(value.value_or(0));
  throw UsageError(given + " makes no sense", fix);
}

}  // namespace

int64_t parse_count(const std::string& option, const std::string& text, int64_t least, int64_t most) {
  return within(parse_integer<int64_t>(text), least, most, fmt::format("{} '{}'", option, text),
                fmt::format("give a whole number from {} to {}", least, most));
}

Nanoseconds parse_duration(const std::string& option, const std::string& text, Nanoseconds least) {
  constexpr Nanoseconds kHour = 3600 * kSecond;
  const auto value =
      with_unit(text, {{"ms", kMillisecond}, {"", kSecond}, {"s", kSecond}, {"m", 60 * kSecond}, {"h", kHour}});
  return within(
      value, least, kHour * 24 * 365, fmt::format("{} '{}'", option, text),
      fmt::format("give a duration from {} ms to a year, such as 500ms, 10s, 2m or 1h", least / kMillisecond));
}

double parse_percent(const std::string& option, const std::string& text) {
  const std::optional<double> value = with_unit(text, {{"", 1}, {"%", 1}});
  within(value, 0, 100, fmt::format("{} '{}'", option, text), "give a percentage from 0 to 100");
  return value.value_or(0);
}

void parse_pids(const std::string& option, std::string_view list, std::vector<int32_t>& pids) {
  do {
    pids.push_back(static_cast<int32_t>(parse_count(option, std::string(take_until(list, ',')), 1, INT32_MAX)));
  } while (!list.empty());
}

Pattern parse_pattern(const std::string& text) {
  try {
    return Pattern(text);
  } catch (const std::invalid_argument& error) {
    throw UsageError(error.what(), "put a backslash before each of ()[]{}.*+?| that stands for itself");
  }
}

std::vector<std::string> parse_command(const std::string& option, std::string text) {
  constexpr char kBackslash = '\1';  // It stands for itself here, and buildargv would take it for an escape.
  if (std::string program = find_program(text); !program.empty()) return {program};
  std::ranges::replace(text, '\\', kBackslash);
  const std::unique_ptr<char*, decltype(&freeargv)> split(buildargv(text.c_str()), freeargv);
  std::vector<std::string> words(split.get(), split.get() + countargv(split.get()));
  for (std::string& word : words) std::ranges::replace(word, kBackslash, '\\');
  const std::string name = words.empty() ? "" : words.front();
  const std::string program = find_program(name);
  if (program.empty())
    throw UsageError(fmt::format("{} cannot run '{}'", option, name), "give a program in PATH, or its path");
  words.front() = program;
  return words;
}

int64_t parse_size(const std::string& option, const std::string& text, int64_t least, int64_t most) {
  constexpr int64_t kKibi = 1 << 10;
  constexpr int64_t kMebi = 1 << 20;
  const auto value =
      with_unit(text, {{"", 1}, {"k", kKibi}, {"K", kKibi}, {"KiB", kKibi}, {"M", kMebi}, {"MiB", kMebi}});
  return within(value, least, most, fmt::format("{} '{}'", option, text),
                fmt::format("give a size from {} to {} bytes, such as 16K", least, most));
}

}  // namespace prof
