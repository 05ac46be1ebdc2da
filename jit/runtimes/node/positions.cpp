#include "jit/runtimes/node/positions.h"

namespace prof::node {

std::vector<PositionEntry> decode_positions(Bytes table, uint32_t flag_bits) {
  std::vector<PositionEntry> entries;
  int64_t offset = kEntryOffset;
  uint64_t bits = 0;
  for (ByteReader reader(table); reader.remaining() > 0;) {
    const uint64_t step = reader.uleb128() >> flag_bits;
    const uint64_t zigzag = reader.uleb128();
    if (!reader.ok() || step > static_cast<uint64_t>(INT32_MAX - offset)) return {};
    offset += static_cast<int64_t>(step);
    bits += (zigzag & 1) == 0 ? zigzag >> 1 : ~(zigzag >> 1);
    if (const SourcePosition position(bits); !position.is_external())
      entries.push_back({.offset = static_cast<int32_t>(offset), .position = position});
  }
  return entries;
}

std::vector<BaselineEntry> decode_baseline(Bytes table, Bytes bytecode, Bytes sizes) {
  constexpr size_t kRows = 3;
  constexpr uint8_t kPrefixes = 4;  // Wide, extra wide, and the debugger's stand-ins for those.
  const size_t count = sizes.size() / kRows;
  ByteReader lengths(table);
  auto end = static_cast<uint32_t>(lengths.uleb128());
  std::vector<BaselineEntry> entries{{end, kEntryOffset}};
  ByteReader codes(bytecode);
  while (lengths.remaining() > 0) {
    const auto offset = static_cast<int32_t>(codes.offset());
    uint8_t code = codes.u8();
    const size_t row = code < kPrefixes ? 1 + code % 2U : 0;
    if (row != 0) code = codes.u8();
    const uint64_t length = lengths.uleb128();
    if (code >= count || length > UINT32_MAX - end) return {};
    codes.take(sizes[row * count + code] - 1U);
    entries.push_back({end += static_cast<uint32_t>(length), offset});
  }
  return lengths.ok() && codes.ok() && codes.remaining() == 0 ? entries : std::vector<BaselineEntry>{};
}

}  // namespace prof::node
