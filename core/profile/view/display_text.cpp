#include "core/profile/view/display_text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>

#include "core/profile/view/spelling.h"

namespace prof {

std::string bytes_text(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; std::abs(size) >= 999.5; ++unit) size /= 1024;
  const int decimals = unit == 0 || std::abs(size) >= 99.95 ? 0 : std::abs(size) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", size, decimals, kUnits[unit]);
}

std::string amount_text(int64_t amount, const ValueType& type) {
  if (type.unit == "bytes") return bytes_text(amount);
  if (type.unit == ValueType::kMillionths) return type.plain_text(amount);
  if (type.unit == "microseconds") return fmt::format("{:.3f} s", static_cast<double>(amount) / 1e6);
  return type.unit == "nanoseconds" ? fmt::format("{:.3f} s", to_seconds(amount)) : with_separators(amount);
}

namespace {

/// The start of each character, with the columns before it; and last the end. A combining mark is part of the character
/// before it, and a byte that is not UTF-8 takes a column.
std::vector<std::pair<size_t, size_t>> characters_of(std::string_view text) {
  std::vector<std::pair<size_t, size_t>> starts;
  size_t columns = 0;
  for (size_t index = 0; index < text.size();) {
    int32_t code = 0;
    const ssize_t length =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[index]), std::ssize(text.substr(index)), &code);
    const auto width = static_cast<size_t>(length < 0 ? 1 : utf8proc_charwidth(code));
    if (width > 0 || index == 0) starts.emplace_back(index, columns);
    columns += width;
    index += length < 0 ? 1 : static_cast<size_t>(length);
  }
  starts.emplace_back(text.size(), columns);
  return starts;
}

}  // namespace

size_t width_of(std::string_view text) { return characters_of(text).back().second; }

std::string fitted(std::string_view text, size_t width) {
  if (text.size() <= width) return std::string(text);
  const auto starts = characters_of(text);
  const size_t columns = starts.back().second;
  if (columns <= width) return std::string(text);
  const auto column_of = [](const auto& start) { return start.second; };
  const size_t dots = std::min<size_t>(width / 2, 3);
  const auto head =
      std::prev(std::ranges::upper_bound(starts, width < 9 ? width - dots : (width - dots) / 2, {}, column_of));
  const auto tail = std::ranges::lower_bound(starts, columns - (width - dots - head->second), {}, column_of);
  return fmt::format("{}{}{}", text.substr(0, head->first), std::string(dots, '.'), text.substr(tail->first));
}

std::string fitted_name(std::string_view name, size_t width) {
  if (name.size() <= width) return std::string(name);
  const std::string plain = spelled(name);
  std::string_view rest = plain;
  while (rest.size() > width && rest.find("::") < rest.size() - 2 && rest.find_first_of("<( ") > rest.find("::"))
    rest.remove_prefix(rest.find("::") + 2);
  return fitted(rest, width);
}

std::string with_separators(int64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > (number < 0 ? 4 : 3); end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string percent_text(int64_t part, int64_t whole) {
  const double share = percent(part, whole);
  if (part > 0 && share < 0.05) return "<0.1%";
  return fmt::format("{:.1f}%", part < whole ? std::min(share, 99.9) : share);
}

}  // namespace prof
