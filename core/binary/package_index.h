// The index of a .dwp package, in GNU's version 2 and in DWARF 5: which part of each section belongs to which unit.
#pragma once

#include "core/base/byte_reader.h"
#include "core/binary/elf_writer.h"

namespace prof {

/// The sections of a package, unpacked.
struct PackageSections {
  Bytes index;
  Bytes info;
  Bytes abbrev;
  Bytes line;
  Bytes str_offsets;
  Bytes rnglists;
  Bytes str;
};

/// What the unit's .dwo file held, as far as naming needs it. Empty if the package has no unit with that id.
SectionContents extract_unit(const PackageSections& package, uint64_t id);

}  // namespace prof
