// The source line of each of a code object's instructions.
#pragma once

#include <vector>

#include "core/base/byte_reader.h"

namespace prof::python {

class LineTable {
 public:
  LineTable() = default;
  /// `encoded` has the form of Python 3.`minor`.
  LineTable(int minor, Bytes encoded, int64_t first_line);

  /// `offset` is in bytes. 0 for an instruction that has no line.
  uint32_t line_at(uint64_t offset) const;
  size_t size() const { return starts_.size(); }

 private:
  void add(uint64_t offset, int64_t line);
  void read_locations(ByteReader entries, int64_t line);

  std::vector<std::pair<uint32_t, uint32_t>> starts_;  ///< An offset, and the line from there on.
};

}  // namespace prof::python
