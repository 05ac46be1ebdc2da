#include "jit/files/perf_map_parser.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace prof {
namespace {

/// The rest of a longer line is dropped.
constexpr size_t kLongestLine = 64 << 10;

std::optional<uint64_t> take_hex(std::string_view& line) {
  std::string_view word = take_word(line);
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  return parse_integer<uint64_t>(word, 16);
}

size_t hash_of(const Code& code) { return absl::HashOf(code.range.start.value, code.range.end.value, code.name); }

}  // namespace

bool PerfMapParser::take_line(std::string_view line, Nanoseconds since, CodeMap& map) {
  line = line.substr(0, kLongestLine);
  line = trimmed(line_number_++ == 0 ? without_byte_order_mark(line) : line);
  if (line.empty() || line.starts_with('#')) return true;
  const std::optional<uint64_t> start = take_hex(line);
  const std::optional<uint64_t> size = take_hex(line);
  if (!start || !size || *start + *size < *start || line.empty()) return false;
  Code code{{{*start}, {*start + *size}}, since, trimmed(line)};
  if (!previous_lines_.empty()) {
    current_lines_.insert(hash_of(code));
    if (previous_lines_.contains(hash_of(code))) return true;
  }
  code.name = map.keep(code.name);
  map.add(code);
  return true;
}

void PerfMapParser::feed(std::string_view bytes, Nanoseconds since, CodeMap& map) {
  while (!bytes.empty()) {
    const bool is_whole = bytes.find('\n') != std::string_view::npos;
    std::string_view line = take_until(bytes, '\n');
    if (partial_.empty()) partial_since_ = since;
    if (!is_whole || !partial_.empty()) line = partial_ += line.substr(0, kLongestLine - partial_.size());
    if (!is_whole) return;
    if (!take_line(line, partial_since_, map) && bad_lines_++ == 0) first_bad_line_ = line_number_;
    partial_.clear();
  }
}

void PerfMapParser::restart(const CodeMap& map) {
  if (previous_lines_.empty()) {
    for (const Code& code : map.all()) current_lines_.insert(hash_of(code));
  }
  previous_lines_ = std::exchange(current_lines_, {});
  partial_.clear();
  line_number_ = 0;
}

void PerfMapParser::finish(CodeMap& map) {
  is_cut_short_ = !take_line(std::exchange(partial_, {}), partial_since_, map);
}

std::string PerfMapParser::problem() const {
  if (bad_lines_ == 0) return is_cut_short_ ? "was cut short" : "";
  return fmt::format("has {} malformed line{}, the first at line {}", bad_lines_, bad_lines_ == 1 ? "" : "s",
                     first_bad_line_);
}

}  // namespace prof
