// A libdw session on one file, with its compressed sections unpacked by prof.
#pragma once

#include <memory>
#include <vector>

#include "core/binary/elf_file.h"

struct Dwarf;

namespace prof {

/// libdw may lack zstd, and inflates every section whether or not it will be read. So the sections that a purpose needs
/// are unpacked here, with faster decoders, and libdw gets an ordinary ELF file in memory, with nothing compressed.
/// One thread at a time may use it.
class DwarfFile {
 public:
  enum class Purpose : uint8_t { kFrames, kSource };

  /// Whether the file has the main section for `purpose`.
  static bool offers(const ElfFile& file, Purpose purpose);
  /// The content of .debug_PART or .debug_PART.dwo. If it has to be unpacked, its memory is added to `unpacked`.
  static Bytes read_part(const ElfFile& file, std::string_view part, std::vector<MappedRegion>& unpacked);
  /// Null if the sections are missing or corrupt, or with errno at ENOMEM for want of memory. `file` must outlive the
  /// result.
  static std::unique_ptr<DwarfFile> open(const ElfFile& file, Purpose purpose);

  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile();

  Dwarf* get() const { return dwarf_; }

 private:
  DwarfFile() = default;

  MappedRegion image_;
  ElfHandle elf_;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace prof
