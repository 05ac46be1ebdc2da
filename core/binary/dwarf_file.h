// A libdw session on one file, with its compressed sections unpacked by prof.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/binary/elf_file.h"
#include "core/binary/sparse_section.h"

struct Dwarf;

namespace prof {

struct Sparseness {
  uint64_t from = UINT64_MAX;  ///< The least size of a section that is to be sparse.
  size_t part_size = 1 << 20;
};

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
  /// result. A .debug_info in zlib's format is sparse as `sparseness` says.
  static std::unique_ptr<DwarfFile> open(const ElfFile& file, Purpose purpose, Sparseness sparseness = {});

  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile();

  Dwarf* get() const { return dwarf_; }
  /// The content of .debug_PART, where libdw reads it.
  Bytes section(const std::string& part) const;
  /// Null if all of .debug_info can be read.
  SparseSection* sparse_info() { return sparse_info_ ? &*sparse_info_ : nullptr; }

 private:
  DwarfFile() = default;
  void make_image(const ElfFile& file, Purpose purpose, Sparseness sparseness);

  MappedRegion image_;
  std::map<std::string, Bytes> sections_;
  std::optional<SparseSection> sparse_info_;
  ElfHandle elf_;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace prof
