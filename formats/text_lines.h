// The lines of a text file as people really save it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace prof {

/// The text as UTF-8, if it is in UTF-16 of either order, with or without a byte order mark.
std::optional<std::string> from_utf16(std::string_view bytes);

/// With or without 0x.
std::optional<uint64_t> parse_hex(std::string_view word);

class TextLines {
 public:
  explicit TextLines(std::string_view text, size_t lines_before = 0) : rest_(text), number_(lines_before) {}

  /// Without its blanks and byte order marks. Empty lines and comments are passed over. Any kind of line end will do.
  std::optional<std::string_view> next();
  /// The same, but none is passed over.
  std::optional<std::string_view> next_of_any_kind();
  bool is_indented_by_tab() const { return is_indented_by_tab_; }
  size_t number() const { return number_; }
  /// The latest line's number and start, for a message.
  std::string place() const;

 private:
  std::string_view rest_;
  std::string_view line_;
  size_t number_;
  bool is_indented_by_tab_ = false;
};

}  // namespace prof
