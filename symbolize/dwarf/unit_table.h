// The units of a .debug_info section: where they are, what code they cover, and the references between them.
// This is the inside of SourceMap, and speaks in libdw's types.
#pragma once

#include <absl/functional/function_ref.h>
#include <elfutils/libdw.h>

#include <optional>

#include "core/base/address.h"
#include "core/binary/dwarf_file.h"

namespace prof {

/// Leaves out code that the linker discarded.
void for_each_range(Dwarf_Die die, absl::FunctionRef<void(ElfRange)> visit);

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
}

/// Corrupt entries can nest without end.
constexpr int kDeepestNesting = 256;

/// Values by the addresses that they cover.
template <class Value>
class RangeIndex {
 public:
  void add(ElfRange range, Value value) {
    ranges_.emplace_back(range, value);
    is_sorted_ = false;
  }
  void add(Dwarf_Die die, Value value) {
    for_each_range(die, [&](ElfRange range) { add(range, value); });
  }

  std::optional<Value> find(ElfAddress address) {
    const auto start_of = [](const auto& entry) { return entry.first.start; };
    if (!std::exchange(is_sorted_, true)) std::ranges::stable_sort(ranges_, {}, start_of);
    const auto after = std::ranges::upper_bound(ranges_, address, {}, start_of);
    if (after == ranges_.begin() || !std::prev(after)->first.contains(address)) return std::nullopt;
    return std::prev(after)->second;
  }

 private:
  std::vector<std::pair<ElfRange, Value>> ranges_;
  bool is_sorted_ = true;
};

/// The section may be sparse, so every entry is to be reached through this. An entry, and the rest of its unit, can be
/// read until release(). Units are known by their offsets.
class UnitTable {
 public:
  /// `file` must outlive this.
  explicit UnitTable(DwarfFile& file);

  /// The unit that .debug_aranges gives for the address. No unit is read.
  std::optional<uint64_t> listed_unit_at(ElfAddress address) { return listed_.find(address); }
  /// Failing that, it reads the first entry of every unit that is not listed, as none of Clang's is.
  std::optional<uint64_t> unit_at(ElfAddress address);
  /// Otherwise units are found only as far as they are needed.
  void find_all();

  /// The first entry of the unit that `offset` lies in.
  std::optional<Dwarf_Die> root_of(uint64_t offset);
  /// It calls release() before each visit.
  void for_each_root(absl::FunctionRef<void(Dwarf_Die)> visit);
  void release();

  std::optional<Dwarf_Die> referent_of(Dwarf_Die die, unsigned name);
  /// The entry that stands in the function's own namespace or class.
  Dwarf_Die declaration_of(Dwarf_Die die);
  // An entry has these attributes of its own, or from its abstract origin or its declaration.
  const char* text_of(Dwarf_Die die, unsigned name);
  std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned name);

 private:
  struct Unit {
    uint64_t start = 0;
    uint64_t end = 0;
    Dwarf_Die root;  ///< Its address is null if the unit is of an unknown kind.
  };

  void read_aranges();
  bool load(uint64_t start, uint64_t end);
  bool find_next_unit();
  std::optional<Dwarf_Die> model_of(Dwarf_Die die);
  Dwarf_Attribute* inherited(Dwarf_Die die, unsigned name, Dwarf_Attribute& attribute);

  DwarfFile& file_;
  Bytes section_;
  std::vector<Unit> units_;  ///< From the start of the section, as far as has been needed.
  Dwarf_CU* last_unit_ = nullptr;
  bool has_ended_ = false;
  RangeIndex<uint64_t> listed_;
  std::vector<uint64_t> listed_units_;  ///< Sorted.
  RangeIndex<uint64_t> unlisted_;
};

}  // namespace prof
