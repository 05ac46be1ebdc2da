// One compilation unit: its functions by address, and the inlined calls within them.
// This is the inside of SourceMap, and speaks in libdw's types.
#pragma once

#include "symbolize/dwarf/dwarf_names.h"
#include "symbolize/dwarf/line_table.h"

namespace prof {

class DwarfUnit {
 public:
  struct Wanted {
    bool inlines = false;
    bool lines = false;
    bool is_folded = false;
  };

  /// `root` has the line table, and `content` the functions: it is the split unit, if there is one. `units` must
  /// outlive this.
  DwarfUnit(UnitTable& units, const LineSections& sections, Dwarf_Die root, Dwarf_Die content)
      : units_(units), sections_(sections), root_(root), content_(content) {}

  /// The unit must be readable.
  SourceFrames frames_at(ElfAddress address, Wanted wanted, DwarfNames& names);

 private:
  std::optional<Dwarf_Die> function_at(ElfAddress address);
  void index_functions(Dwarf_Die parent, bool everywhere, int depth);
  RangeIndex<Dwarf_Die>& calls_in(Dwarf_Die scope);
  const LineTable& line_table();
  const std::string& file_name(uint64_t number);
  void set_call_site(Dwarf_Die call, SourceFrame& caller);

  UnitTable& units_;
  LineSections sections_;
  Dwarf_Die root_;
  Dwarf_Die content_;
  RangeIndex<Dwarf_Die> functions_;
  int searches_ = 0;
  absl::flat_hash_map<const void*, RangeIndex<Dwarf_Die>> calls_;
  std::optional<LineTable> line_table_;
  absl::flat_hash_map<uint64_t, std::string> file_names_;
};

}  // namespace prof
