// The split units that libdw does not find by itself: those in a .dwp package, and in .dwo files beside the binary.
#pragma once

#include <map>

#include "core/binary/package_index.h"
#include "symbolize/dwarf/unit_table.h"

namespace prof {

/// The name of a skeleton's .dwo file.
std::string split_name_of(Dwarf_Die root);

/// libdw does read a .dwo file that a skeleton names in full. So it is given a file of skeletons like the binary's own,
/// which all name one descriptor; and just before it is asked for a unit, that descriptor becomes the unit's .dwo file.
/// One thread at a time may use it.
class SplitUnits {
 public:
  /// `units` are those of `binary`, and each is visited. `package` may be null, and need not be valid.
  SplitUnits(std::unique_ptr<ElfFile> package, const ElfFile& binary, UnitTable& units);

  bool has_package() const { return package_ != nullptr; }

  /// A skeleton that leads to the split unit of the binary's `skeleton`; null if there is none.
  Dwarf_CU* link(Dwarf_CU* skeleton);

 private:
  Descriptor file_of(Dwarf_CU* skeleton, uint64_t id) const;

  std::unique_ptr<ElfFile> package_;
  std::string folder_;  ///< The binary's.
  std::vector<MappedRegion> unpacked_;
  PackageSections sections_;
  Descriptor current_unit_ = memory_file({});
  std::map<uint64_t, uint64_t> stand_ins_;  ///< The offsets of their entries, by id.
  std::unique_ptr<ElfFile> stand_in_file_;
  std::unique_ptr<DwarfFile> stand_in_dwarf_;
};

}  // namespace prof
