#include "formats/markers/markers.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/profile/transform/spans.h"

namespace prof {
namespace {

constexpr const char* kSpanForm = "write START END NAME, with both times in nanoseconds and the earlier first";

/// Programs that keep their times in floating point may print a fraction.
std::optional<Nanoseconds> parse_moment(std::string_view word) {
  const std::optional<Nanoseconds> time = parse_integer<Nanoseconds>(take_until(word, '.'));
  const bool is_fraction = word.find_first_not_of("0123456789") == std::string_view::npos;
  return time && *time >= 0 && *time <= kLatestSpan && is_fraction ? time : std::nullopt;
}

}  // namespace

std::optional<NamedSpan> parse_span(std::string_view line) {
  constexpr size_t kLongestName = 1024;
  const std::optional<Nanoseconds> start = parse_moment(take_word(line));
  const std::optional<Nanoseconds> end = parse_moment(take_word(line));
  const std::string_view name = trimmed(line);
  if (!start || !end || *end < *start || name.empty()) return std::nullopt;
  return NamedSpan{*start, *end, printable(name.substr(0, kLongestName))};
}

std::string explain_bad_span(const TextLines& lines) {
  return fmt::format("{} is not a span; {}", lines.place(), kSpanForm);
}

std::vector<NamedSpan> read_markers(std::string_view bytes) {
  const std::optional<std::string> converted = from_utf16(bytes);
  std::string_view text = converted ? *converted : bytes;
  text = text.substr(0, text.find_last_not_of('\0') + 1);  // One that is written through its mapping has room left.
  std::vector<NamedSpan> spans;
  for (TextLines lines(text); const std::optional<std::string_view> line = lines.next();) {
    std::optional<NamedSpan> span = parse_span(*line);
    if (!span) throw Error(lines.place() + " is not a span", kSpanForm);
    if (spans.size() == kMostSpans)
      throw Error(fmt::format("it has over {} spans", kMostSpans), "keep only the slow ones");
    spans.push_back(std::move(*span));
  }
  return spans;
}

}  // namespace prof
