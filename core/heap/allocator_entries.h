// What an ELF file's symbols say about the allocator in it.
#pragma once

#include <string>
#include <vector>

#include "core/binary/elf_file.h"
#include "core/heap/wire.h"

namespace prof {

struct AllocatorEntry {
  std::string name;
  ElfRange range;
  wire::Signature signature;
};

struct AllocatorSurvey {
  /// The functions that calls can reach without passing the shim's own malloc family, one for each address.
  std::vector<AllocatorEntry> entries;
  /// The sanitizer that it was built with, if that has an allocator of its own.
  std::string_view sanitizer;
  /// An allocator that it shows signs of, and whose entry points have lost some or all of their symbols.
  std::string_view hidden;
};

/// A program's own malloc comes before the shim's; a library's comes after it.
AllocatorSurvey survey_allocator(const ElfFile& file, bool is_program);

}  // namespace prof
