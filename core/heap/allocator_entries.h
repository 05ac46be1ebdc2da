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
  bool may_throw = false;
  /// If it may: the entry that returns null instead, if there is one.
  std::optional<ElfAddress> attempt;
};

struct AllocatorSurvey {
  /// The functions that calls can reach without passing the shim's own malloc family, one for each address.
  std::vector<AllocatorEntry> entries;
  /// The sanitizer that it was built with, if that has an allocator of its own.
  std::string_view sanitizer;
  /// An allocator that it shows signs of, and whose entry points have lost some or all of their symbols.
  std::string_view hidden;
  /// The function through which a program puts itself under seccomp, or prepares to.
  std::optional<AllocatorEntry> sandboxing;
  /// It has an allocator and an `operator new`, and no symbols to show whether that is the allocator's.
  bool may_hide_new = false;
  bool is_libcs = false;                   ///< So it was compiled apart from its callers.
  bool is_optimised_with_callers = false;  ///< At link time, so some calls of it may have been inlined.
};

/// A program's own malloc comes before the preloaded shim's. A library's comes after it, and is listed only
/// `with_malloc`.
AllocatorSurvey survey_allocator(const ElfFile& file, bool is_program, bool with_malloc = false);

}  // namespace prof
