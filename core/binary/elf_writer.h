// Makes 64-bit ELF files that hold nothing but sections, to be given to libdw.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace prof {

/// Sections by their names.
using SectionContents = std::map<std::string, std::string>;

struct SectionPlace {
  uint64_t offset = 0;  ///< From the end of the headers.
  uint64_t size = 0;
};

/// The start of a file whose sections follow. Its size is a multiple of `alignment`.
std::string elf_headers_of(const std::map<std::string, SectionPlace>& sections, uint16_t machine, size_t alignment);

/// Empty sections are left out.
std::string elf_file_of(const SectionContents& sections, uint16_t machine);

}  // namespace prof
