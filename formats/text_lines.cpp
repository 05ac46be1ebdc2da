#include "formats/text_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <locale>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"

namespace prof {

std::optional<std::string> from_utf16(std::string_view bytes) {
  const auto is_ascii_from = [&](size_t first) {
    for (size_t index = 0; index < std::min<size_t>(bytes.size(), 8); ++index) {
      if ((bytes[index] == 0) == (index % 2 == first)) return false;
    }
    return bytes.size() >= 6;
  };
  const bool is_little = bytes.starts_with("\xff\xfe") || is_ascii_from(0);
  if (!is_little && !bytes.starts_with("\xfe\xff") && !is_ascii_from(1)) return std::nullopt;
  std::u16string units(bytes.size() / 2, u'\0');
  for (size_t index = 0; index < units.size(); ++index) {
    const auto unit = ByteReader(as_bytes(bytes), 2 * index).read<uint16_t>();
    units[index] = is_little ? unit : __builtin_bswap16(unit);
  }
  std::string text(units.size() * 3, '\0');
  auto* const start = reinterpret_cast<char8_t*>(text.data());
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  std::mbstate_t state{};
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), read, start, start + text.size(), written);
  if (const auto used = 2 * static_cast<size_t>(read - units.data()); used != bytes.size())
    throw Error(fmt::format("its UTF-16 cannot be read from byte {} on", used), "save it as UTF-8");
  text.resize(static_cast<size_t>(written - start));
  return text;
}

std::optional<uint64_t> parse_hex(std::string_view word) {
  return parse_integer<uint64_t>(word.substr(word.starts_with("0x") ? 2 : 0), 16);
}

std::optional<std::string_view> TextLines::next_of_any_kind() {
  if (rest_.empty()) return std::nullopt;
  const auto length =
      static_cast<size_t>(std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; }) - rest_.begin());
  line_ = without_byte_order_mark(rest_.substr(0, length));  // Any line may have one, where files were joined.
  rest_.remove_prefix(length);
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
  ++number_;
  is_indented_by_tab_ = line_.starts_with('\t');
  return line_ = line_ == "\x1a" ? "" : trimmed(line_);
}

std::optional<std::string_view> TextLines::next() {
  while (next_of_any_kind()) {
    if (!line_.empty() && !line_.starts_with('#')) return line_;
  }
  return std::nullopt;
}

std::string TextLines::place() const {
  std::string start = fitted(printable(line_.substr(0, 1000)), 50);
  std::ranges::replace(start, '\'', '`');
  return fmt::format("line {} ('{}')", number_, start);
}

}  // namespace prof
