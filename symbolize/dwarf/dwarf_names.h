// The names of functions in DWARF, each worked out once. This is the inside of SourceMap, and speaks in libdw's types.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "symbolize/dwarf/unit_table.h"
#include "symbolize/naming.h"

namespace prof {

/// Whether an entry with that tag is a class, a structure or a union.
bool is_type_scope(int tag);

class DwarfNames {
 public:
  /// `units` must outlive this.
  explicit DwarfNames(UnitTable& units) : units_(units) {}

  /// Only the two names and the first line are filled in.
  const SourceFrame& of(Dwarf_Die instance);
  /// Frees what it has learnt of how entries nest.
  void forget_scopes() { children_ = {}; }

 private:
  std::string scope_of(Dwarf_Die die);
  bool is_closure(Dwarf_Die die);
  std::string closure_name(Dwarf_Die closure, Dwarf_Die owner);
  const std::vector<Dwarf_Die>& children_of(Dwarf_Die parent);

  UnitTable& units_;
  absl::flat_hash_map<const void*, SourceFrame> names_;
  absl::flat_hash_map<const void*, std::vector<Dwarf_Die>> children_;
  absl::flat_hash_map<const void*, std::vector<Dwarf_Die>> closures_;  ///< By owner, in the order of the source.
};

}  // namespace prof
