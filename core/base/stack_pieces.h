// Pieces of a thread's stacks, each with its address, packed into one run of bytes.
#pragma once

#include <optional>
#include <vector>

#include "core/base/byte_reader.h"

namespace prof {

inline void add_stack_piece(std::vector<uint8_t>& pieces, uint64_t address, Bytes bytes) {
  const std::array<uint64_t, 2> header{address, bytes.size()};
  const Bytes packed(reinterpret_cast<const uint8_t*>(header.data()), sizeof header);
  for (const Bytes part : {packed, bytes}) pieces.insert(pieces.end(), part.begin(), part.end());
}

inline std::optional<uint64_t> word_in_stack_pieces(Bytes pieces, uint64_t address) {
  for (ByteReader reader(pieces); reader.ok() && reader.remaining() > 0;) {
    const uint64_t offset = address - reader.u64();
    const Bytes bytes = reader.take(reader.u64());
    if (offset < bytes.size() && bytes.size() - offset >= sizeof(uint64_t)) return ByteReader(bytes, offset).u64();
  }
  return std::nullopt;
}

}  // namespace prof
