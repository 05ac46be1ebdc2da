// The function symbols of one or more ELF files that describe the same code, by address.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/binary/elf_file.h"

namespace prof {

struct Symbol {
  std::string_view name;  ///< Points into the file.
  ElfRange range;
  /// If false, the symbol has no size of its own and `range` runs to the next symbol or the end of its section.
  bool sized = true;
};

/// Calls `take` with each named function in the file's symbol tables, and whether it is defined there. The range of one
/// with no size is empty.
void for_each_function(const ElfFile& file, const std::function<void(const Symbol&, bool is_defined)>& take);

/// Calls `take` with the name of every symbol, and whether it is a variable that is defined in the file.
void for_each_symbol_name(const ElfFile& file, const std::function<void(std::string_view, bool is_variable)>& take);

/// Calls `take` with each variable of up to `largest` bytes that is defined in the file. Its name is most of the cost.
void for_each_variable(const ElfFile& file, const std::function<void(const Symbol&)>& take,
                       uint64_t largest = UINT64_MAX);

/// The files must outlive the table. A large one is kept in the cache folder.
class SymbolTable {
 public:
  explicit SymbolTable(std::span<const ElfFile* const> files);

  /// Of several names for one address, the one that a programmer would call it by.
  std::optional<Symbol> find(ElfAddress address) const;
  /// All the names of the function that starts at `start`.
  std::vector<std::string_view> names_at(ElfAddress start) const;
  /// The lowest start of a symbol above `address`; the highest address if there is none.
  ElfAddress next_start(ElfAddress address) const;

 private:
  struct Entry {
    ElfRange range;
    uint32_t name = 0;  ///< An offset into a string table.
    uint8_t names = 0;  ///< An index into string_tables_.
    uint8_t binding = 0;
    uint16_t sized = 1;
  };

  void add(const ElfFile& file, Bytes symbols, uint8_t table);
  void sort();
  std::string_view name_of(const Entry& entry) const;
  const Entry* best_alias(std::span<const Entry> aliases, ElfAddress address) const;

  std::vector<Bytes> string_tables_;
  std::span<const Entry> entries_;  ///< By start, in one of the next two.
  std::vector<Entry> made_;
  MappedRegion recalled_;
};

}  // namespace prof
