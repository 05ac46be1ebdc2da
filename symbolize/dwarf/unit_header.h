// What the sections of DWARF have in common.
#pragma once

#include "core/base/address.h"
#include "core/base/byte_reader.h"

namespace prof {

struct UnitLength {
  uint64_t bytes = 0;  ///< What follows it.
  bool is_64_bit = false;
};

inline UnitLength read_unit_length(ByteReader& reader) {
  const uint32_t length = reader.u32();
  return length == UINT32_MAX ? UnitLength{reader.u64(), true} : UnitLength{length};
}

inline uint64_t read_offset(ByteReader& reader, bool is_64_bit) { return is_64_bit ? reader.u64() : reader.u32(); }

/// Linkers put the code that they discard at 0 or 1, or at -1.
inline bool is_discarded(ElfAddress start) { return start.value + 1 <= 2; }

}  // namespace prof
