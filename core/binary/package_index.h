// The index of a .dwp package, in GNU's version 2 and in DWARF 5: which part of each section belongs to which unit.
#pragma once

#include <map>
#include <string>

#include "core/base/byte_reader.h"

namespace prof {

/// Sections by their names.
using SectionContents = std::map<std::string, std::string>;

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

/// A 64-bit ELF file that holds nothing else.
std::string elf_file_of(const SectionContents& sections, uint16_t machine);

}  // namespace prof
