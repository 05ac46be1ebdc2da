// An open ELF file: its identity, segments, sections and bytes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/byte_reader.h"
#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "core/base/mapped_region.h"

struct Elf;

namespace prof {

struct ElfCloser {
  void operator()(Elf* elf) const;
};
/// libelf has no locks, so each user of a file takes a handle of its own.
using ElfHandle = std::unique_ptr<Elf, ElfCloser>;

/// Never changes once opened, so any thread may read it.
class ElfFile {
 public:
  struct Segment {
    ElfRange range;  ///< The part that comes from the file.
    FileOffset offset;
    bool executable = false;
  };

  struct Section {
    std::string name;
    uint32_t type = 0;
    uint64_t flags = 0;
    ElfRange range;
    uint32_t link = 0;
    uint64_t entry_size = 0;
    Bytes bytes;  ///< As stored, so possibly compressed; empty if absent or cut off.
  };

  /// Null if `file` is not open, or is not a little-endian ELF file; errno then says why. `path` is for messages and
  /// for finding its neighbours.
  static std::unique_ptr<ElfFile> open(Descriptor file, std::string path);
  static std::unique_ptr<ElfFile> open(const std::string& path) { return open(open_regular_file(path), path); }
  /// This process's vDSO, which is that of every process of the same ABI on this kernel.
  static std::unique_ptr<ElfFile> open_vdso();

  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }  ///< In hexadecimal; empty if it has none.
  uint16_t machine() const { return machine_; }
  bool is_64_bit() const { return is_64_bit_; }
  ElfAddress entry() const { return entry_; }
  /// Whether its headers promise more than it holds, or cannot be read.
  bool is_damaged() const { return damaged_; }
  /// Whether the file has been overwritten in place, so that what is read now is not what was mapped.
  bool has_changed() const;
  /// See stamp_of().
  std::string stamp() const;
  /// Since the Unix epoch, as it was when the file was opened.
  Nanoseconds modified() const { return modified_; }

  /// Whether it is a copy in memory, or has been deleted.
  bool is_copy() const { return is_copy_; }

  Bytes bytes() const { return image_.bytes(); }
  const std::vector<Segment>& segments() const { return segments_; }
  /// Indexed as in the file.
  const std::vector<Section>& sections() const { return sections_; }
  const Section* section(std::string_view name) const;
  /// The bytes of the section called `name`; empty if there is none.
  Bytes section_bytes(std::string_view name) const;
  std::optional<ElfAddress> eh_frame_header() const { return eh_frame_header_; }
  std::optional<ElfAddress> dynamic_table() const { return dynamic_table_; }

  const Segment* segment_at(ElfAddress address) const;
  /// From `address` to the end of its segment.
  Bytes bytes_at(ElfAddress address) const;

  /// Changes made through the handle stay private to it.
  ElfHandle new_handle() const;
  /// Another mapping of bytes().
  MappedRegion new_mapping() const { return MappedRegion::read_only(file_.get(), bytes().size()); }

 private:
  ElfFile() = default;
  void read_segments(Elf* elf);
  void read_sections(Elf* elf);
  void find_build_id(Bytes notes, uint64_t alignment);

  Descriptor file_;
  MappedRegion image_;
  std::string path_;
  std::string build_id_;
  Bytes build_id_bytes_;
  Nanoseconds modified_ = 0;
  uint16_t machine_ = 0;
  bool is_64_bit_ = false;
  bool damaged_ = false;
  bool is_copy_ = false;
  ElfAddress entry_;
  std::optional<ElfAddress> eh_frame_header_;
  std::optional<ElfAddress> dynamic_table_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
};

}  // namespace prof
