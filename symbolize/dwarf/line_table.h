// One unit's line program, indexed where it lies.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/byte_reader.h"

namespace prof {

struct LineSections {
  Bytes lines;         ///< .debug_line
  Bytes line_strings;  ///< .debug_line_str
  Bytes strings;       ///< .debug_str
};

/// It keeps the program's state at every few rows, and runs it on from there to answer. A corrupt program gives the
/// sequences that end before the fault. The sections must outlive it.
class LineTable {
 public:
  struct Row {
    ElfAddress address;
    uint32_t file = 1;
    uint32_t line = 1;
  };

  LineTable(const LineSections& sections, uint64_t offset);

  /// The rows that start nearest below `address`, in the program's order. Each sequence that covers the address has
  /// its own, and there are several where a linker has folded functions.
  std::vector<Row> rows_at(ElfAddress address) const;
  /// With its folder, unless that is the compiler's working one and the table does not give it. Empty if there is no
  /// such file.
  std::string file_name(uint64_t number) const;

 private:
  struct File {
    std::string_view name;
    uint64_t folder = 0;
  };

  /// A row, and where the program goes on.
  struct State {
    Row row;
    uint64_t offset = 0;
    bool ends_sequence = false;
  };

  /// Rows of one sequence.
  struct Stretch {
    State first;
    ElfAddress end;
    ElfAddress reach;  ///< The highest end of this and all that start before it.
  };

  bool read_header(const LineSections& sections, uint64_t offset);
  void read_old_files(ByteReader& header);
  static std::vector<File> read_entries(ByteReader& header, const LineSections& sections, bool is_64_bit);
  /// False at the program's end.
  bool next_row(State& state) const;
  void index();

  Bytes program_;
  uint8_t instruction_size_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 1;
  Bytes operand_counts_;  ///< Of the standard opcodes, from the first.
  std::vector<File> folders_;
  std::vector<File> files_;
  std::vector<Stretch> stretches_;  ///< By address.
};

}  // namespace prof
