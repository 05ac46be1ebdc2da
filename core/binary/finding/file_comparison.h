// Whether two ELF files are of one build. A build id does not settle that: some builds give every file the same.
#pragma once

#include "core/binary/elf_file.h"

namespace prof {

/// Whether the executable segments are the same, byte for byte.
bool has_same_code(const ElfFile& one, const ElfFile& other);

/// Whether one is a copy of the other. Of large files, only both ends are compared.
bool is_same_content(const ElfFile& one, const ElfFile& other);

/// False if the sections of `debug_file` contradict the code of `binary`.
bool may_describe(const ElfFile& debug_file, const ElfFile& binary);

}  // namespace prof
