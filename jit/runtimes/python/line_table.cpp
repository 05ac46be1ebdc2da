#include "jit/runtimes/python/line_table.h"

namespace prof::python {
namespace {

/// Six bits to a byte, the lowest first, and the sign in the lowest of all.
int64_t read_line_step(ByteReader& entries) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32; shift += 6) {
    const uint8_t byte = entries.u8();
    value |= (byte & 63U) << shift;
    if ((byte & 64) == 0) break;
  }
  return (value & 1) != 0 ? -int64_t{value >> 1} : int64_t{value >> 1};
}

}  // namespace

void LineTable::add(uint64_t offset, int64_t line) {
  const auto shown = static_cast<uint32_t>(line < 0 || line > INT32_MAX ? 0 : line);
  if (starts_.empty() || starts_.back().second != shown) starts_.emplace_back(static_cast<uint32_t>(offset), shown);
}

// Only an entry's first byte has the top bit. It holds the kind of the entry, and how many instructions it covers.
void LineTable::read_locations(ByteReader entries, int64_t line) {
  constexpr int kSameLine = 10;
  constexpr int kFirstWithStep = 13;
  constexpr int kNoLine = 15;
  for (uint64_t offset = 0; entries.remaining() > 0;) {
    const uint8_t head = entries.u8();
    if (head < 128) continue;
    const int kind = head >> 3 & 15;
    if (kind != kNoLine) line += kind >= kFirstWithStep ? read_line_step(entries) : std::max(kind - kSameLine, 0);
    add(offset, kind == kNoLine ? 0 : line);
    offset += 2 * ((head & 7U) + 1);
  }
}

// Before 3.11 an entry is a length and a step. The step is to the line after that length in 3.9, and within it in 3.10.
LineTable::LineTable(int minor, Bytes encoded, int64_t first_line) {
  ByteReader entries(encoded);
  if (minor >= 11) {
    read_locations(entries, first_line);
    return;
  }
  if (minor == 9) add(0, first_line);
  for (uint64_t offset = 0; entries.remaining() >= 2;) {
    const uint8_t length = entries.u8();
    const auto step = entries.read<int8_t>();
    const bool has_line = minor == 9 || step != INT8_MIN;
    if (has_line) first_line += step;
    add(minor == 9 ? offset + length : offset, has_line ? first_line : 0);
    offset += length;
  }
}

uint32_t LineTable::line_at(uint64_t offset) const {
  const auto after =
      std::ranges::upper_bound(starts_, offset, {}, [](const auto& start) { return uint64_t{start.first}; });
  return after == starts_.begin() ? 0 : std::prev(after)->second;
}

}  // namespace prof::python
