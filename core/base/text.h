// Splitting and parsing text, and making names from the target safe to show.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/byte_reader.h"

namespace prof {

/// Removes and returns the text before the first `separator`, which is removed too.
std::string_view take_until(std::string_view& text, char separator);

/// Without blanks and line ends at either end.
std::string_view trimmed(std::string_view text);

/// Without the UTF-8 byte order marks at its start.
std::string_view without_byte_order_mark(std::string_view text);

/// Removes and returns the first blank-separated word.
std::string_view take_word(std::string_view& text);

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts);

std::string_view base_name(std::string_view path);
std::string directory_name(std::string_view path);

/// Empty unless all of `text` is one number that fits.
template <class T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string to_hex(Bytes bytes);

// To UTF-8.
std::string from_latin1(Bytes bytes);
std::string from_utf16(Bytes bytes);

/// Valid UTF-8 with no control characters: every other byte becomes `\xNN`. Applying it twice changes nothing.
std::string printable(std::string_view text);

}  // namespace prof
