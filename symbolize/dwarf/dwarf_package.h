// The split units in a .dwp package, which libdw 0.188 cannot read.
#pragma once

#include <map>

#include "core/binary/dwarf_file.h"
#include "core/binary/package_index.h"

struct Dwarf_CU;

namespace prof {

/// libdw does read a .dwo file that a skeleton names. So it is given a file of skeletons like the binary's own, which
/// all name one descriptor; and just before it is asked for a unit, that descriptor becomes the unit's .dwo file.
/// One thread at a time may use it.
class DwarfPackage {
 public:
  /// `dwarf` is that of `binary`. `package` need not be valid, and the files must outlive this.
  DwarfPackage(std::unique_ptr<ElfFile> package, const ElfFile& binary, Dwarf* dwarf);

  /// A skeleton that leads to the split unit of the binary's `skeleton`. Null if the package does not have that.
  Dwarf_CU* link(Dwarf_CU* skeleton);

 private:
  std::unique_ptr<ElfFile> package_;
  std::vector<MappedRegion> unpacked_;
  PackageSections sections_;
  Descriptor current_unit_ = memory_file({});
  std::map<uint64_t, uint64_t> stand_ins_;  ///< The offsets of their entries, by id.
  std::unique_ptr<ElfFile> stand_in_file_;
  std::unique_ptr<DwarfFile> stand_in_dwarf_;
};

}  // namespace prof
