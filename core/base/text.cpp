#include "core/base/text.h"

#include <utf8proc.h>

#include <array>

namespace prof {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

/// The length of the printable UTF-8 character that starts `text`, or 0.
size_t printable_length(std::string_view text) {
  int32_t code = 0;
  const ssize_t length = utf8proc_iterate(as_bytes(text).data(), std::ssize(text), &code);
  // Controls drive terminals; the two ranges hold the line separators and the bidirectional overrides.
  const bool is_control = utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x2028 && code <= 0x202e) ||
                          (code >= 0x2066 && code <= 0x2069);
  return length < 0 || is_control ? 0 : static_cast<size_t>(length);
}

void append_character(std::string& text, int32_t code) {
  std::array<uint8_t, 4> encoded{};
  text += as_text(slice(encoded, 0, static_cast<size_t>(utf8proc_encode_char(code, encoded.data()))));
}

}  // namespace

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::string_view without_byte_order_mark(std::string_view text) {
  while (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text;
}

std::string_view take_word(std::string_view& text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto* start = std::ranges::find_if_not(text, is_blank);
  const auto* end = std::find_if(start, text.end(), is_blank);
  text = {end, text.end()};
  return {start, end};
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string directory_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string to_hex(Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : bytes) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
  return hex;
}

std::string from_latin1(Bytes bytes) {
  std::string text;
  for (const uint8_t code : bytes) append_character(text, code);
  return text;
}

std::string from_utf16(Bytes bytes) {
  std::string text;
  for (ByteReader reader(bytes); reader.remaining() >= sizeof(char16_t);) {
    int32_t code = reader.u16();
    if (code >> 10 == 0x36 && ByteReader(reader).u16() >> 10 == 0x37)  // A surrogate pair.
      code = 0x10000 + ((code & 0x3ff) << 10 | (reader.u16() & 0x3ff));
    append_character(text, code);
  }
  return text;
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= 0x20 && c < 0x7f; })) return std::string(text);
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    safe += length > 0 ? std::string(text.substr(0, length)) : "\\x" + to_hex(as_bytes(text.substr(0, 1)));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

}  // namespace prof
