#include "core/binary/package_index.h"

#include <array>
#include <vector>

namespace prof {
namespace {

template <class T>
std::string_view text_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Counted from 1; 0 if there is none.
uint32_t row_of(Bytes ids, Bytes rows, uint64_t id) {
  const uint64_t slots = ids.size() / sizeof id;
  const uint64_t step = ((id >> 32) & (slots - 1)) | 1;
  for (uint64_t tries = 0, slot = id; tries < slots; ++tries, slot += step) {
    const uint32_t row = ByteReader(rows, (slot & (slots - 1)) * sizeof row).u32();
    if (row == 0 || ByteReader(ids, (slot & (slots - 1)) * sizeof id).u64() == id) return row;
  }
  return 0;
}

/// All units share one table of strings, which may be huge. This leaves the unit with its own.
void take_strings(Bytes offsets, bool has_header, Bytes strings, SectionContents& unit) {
  constexpr size_t kMostBytes = 1 << 30;
  std::string& own_offsets = unit[".debug_str_offsets.dwo"];
  std::string& own_strings = unit[".debug_str.dwo"];
  ByteReader reader(offsets);
  own_offsets = as_text(reader.take(has_header ? 8 : 0));
  while (reader.remaining() >= sizeof(uint32_t) && own_strings.size() < kMostBytes) {
    own_offsets += text_of(static_cast<uint32_t>(own_strings.size()));
    (own_strings += text_at(strings, reader.u32())) += '\0';
  }
}

}  // namespace

SectionContents extract_unit(const PackageSections& package, uint64_t id) {
  enum : uint32_t { kInfo = 1, kAbbrev = 3, kLine = 4, kStrOffsets = 6, kRnglists = 8 };
  ByteReader index(package.index);
  const auto [version, columns, units, slots] = index.read<std::array<uint32_t, 4>>();
  const Bytes ids = index.take(uint64_t{slots} * 8);
  const uint32_t row = row_of(ids, index.take(uint64_t{slots} * 4), id);
  const uint64_t row_size = uint64_t{columns} * 4;
  ByteReader kinds(index.take(row_size));
  if (!index.ok() || (version != 2 && version != 5) || row == 0 || row > units || columns > 16) return {};
  ByteReader offsets(index.take(row_size * units), row_size * (row - 1));
  ByteReader sizes(index.take(row_size * units), row_size * (row - 1));
  if (!index.ok()) return {};

  SectionContents unit;
  while (kinds.remaining() > 0) {
    const uint32_t kind = kinds.u32();
    const uint32_t offset = offsets.u32();
    const uint32_t size = sizes.u32();
    const auto part = [&](Bytes section) { return slice(section, offset, size); };
    if (kind == kInfo) unit[".debug_info.dwo"] = as_text(part(package.info));
    if (kind == kAbbrev) unit[".debug_abbrev.dwo"] = as_text(part(package.abbrev));
    if (kind == kLine) unit[".debug_line.dwo"] = as_text(part(package.line));
    if (kind == kRnglists && version == 5) unit[".debug_rnglists.dwo"] = as_text(part(package.rnglists));
    if (kind == kStrOffsets) take_strings(part(package.str_offsets), version == 5, package.str, unit);
  }
  return unit;
}

}  // namespace prof
