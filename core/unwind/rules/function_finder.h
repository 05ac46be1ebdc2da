// Where the function around an address starts and ends, from the best source that a file has.
#pragma once

#include <optional>
#include <vector>

#include "core/binary/fde_index.h"
#include "core/binary/go_table.h"
#include "core/binary/symbol_table.h"
#include "core/machine/architecture.h"

namespace prof {

struct FunctionBounds {
  ElfRange range;
  /// The file states the range. Otherwise it runs from one likely start to the next, and may hold several functions.
  bool is_stated = true;
  /// It is a piece that is jumped to with its function's frame already built.
  bool is_fragment = false;
};

/// Each index is built at the first need. One thread at a time may use it.
class FunctionFinder {
 public:
  explicit FunctionFinder(const ElfFile& file) : file_(file), go_(GoTable::find_in(file)) {}

  const std::optional<GoTable>& go() const { return go_; }

  const FdeIndex& fdes();
  /// By Go's table, FDE or symbol.
  std::optional<FunctionBounds> find(ElfAddress address);
  /// For code with neither: between the addresses that the file's code calls or takes, or that its tables hold. This
  /// searches the whole file, so it gives nothing for a very large one.
  std::optional<FunctionBounds> guess(ElfAddress address);

  /// Whether a function that stripping has left without a symbol starts between a symbol of no size and `address`.
  bool is_past_hidden_function(ElfAddress label, ElfAddress address);

 private:
  void find_referenced_code(ElfRange wanted);

  const ElfFile& file_;
  std::optional<GoTable> go_;
  std::optional<FdeIndex> fdes_;
  std::optional<SymbolTable> symbols_;
  std::vector<ElfAddress> referenced_;  ///< Sorted. It has all of those in `searched_`.
  std::vector<ElfRange> searched_;
};

/// The section that holds `address`, if it is one of the PLT's.
const ElfFile::Section* plt_section_at(const ElfFile& file, ElfAddress address);
/// If `address` is in a PLT's stub: the pointer that it jumps through.
std::optional<ElfAddress> plt_slot_at(const ElfFile& file, ElfAddress address);

}  // namespace prof
