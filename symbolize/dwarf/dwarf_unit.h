// One compilation unit: its functions by address, and the inlined calls within them.
// This is the inside of SourceMap. It speaks in libdw's types, so only that and its own source include it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <elfutils/libdw.h>

#include <optional>

#include "core/base/address.h"
#include "symbolize/naming.h"

namespace prof {

/// Whether the entry has a range around `address` that the linker kept.
bool covers(Dwarf_Die die, ElfAddress address);

/// The name of a skeleton's .dwo file.
std::string split_name_of(Dwarf_Die root);

/// The names of the functions at the top of a unit that are not merely declared there.
std::vector<std::string_view> functions_defined_in(Dwarf_Die root);

/// Entries by the addresses that they cover.
class DieRanges {
 public:
  void add(Dwarf_Die die);
  std::optional<Dwarf_Die> find(ElfAddress address);

 private:
  std::vector<std::pair<ElfRange, Dwarf_Die>> ranges_;
  bool is_sorted_ = true;
};

/// The names of functions, each worked out once.
class DwarfNames {
 public:
  /// Only the two names and the first line are filled in.
  const SourceFrame& of(Dwarf_Die instance);

 private:
  std::string scope_of(Dwarf_Die die);
  std::string closure_name(Dwarf_Die closure, Dwarf_Die owner);
  const std::vector<Dwarf_Die>& children_of(Dwarf_Die parent);

  absl::flat_hash_map<const void*, SourceFrame> names_;
  absl::flat_hash_map<const void*, std::vector<Dwarf_Die>> children_;
  absl::flat_hash_map<const void*, std::vector<Dwarf_Die>> closures_;  ///< By owner, in the order of the source.
};

class DwarfUnit {
 public:
  struct Wanted {
    bool inlines = false;
    bool lines = false;
    bool is_folded = false;
  };

  DwarfUnit(Dwarf_Die root, Dwarf_Die content) : root_(root), content_(content) {}

  SourceFrames frames_at(ElfAddress address, Wanted wanted, DwarfNames& names);

 private:
  std::optional<Dwarf_Die> function_at(ElfAddress address);
  void index_functions(Dwarf_Die parent, bool everywhere, int depth);
  DieRanges& calls_in(Dwarf_Die scope);
  std::string file_name(const char* name);
  Dwarf_Line* own_line_at(ElfAddress address, Dwarf_Die function);
  void set_call_site(Dwarf_Die call, SourceFrame& caller);

  Dwarf_Die root_;     ///< It has the line table.
  Dwarf_Die content_;  ///< It has the functions: the split unit, if there is one.
  DieRanges functions_;
  int searches_ = 0;
  absl::flat_hash_map<const void*, DieRanges> calls_;
};

}  // namespace prof
