// The address ranges of a file's FDEs: where its functions start and end, even when it is stripped.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/binary/elf_file.h"

namespace prof {

/// It searches the file's own index in place, and builds one only if there is none. One thread at a time may use it.
class FdeIndex {
 public:
  explicit FdeIndex(const ElfFile& file);

  std::optional<ElfRange> find(ElfAddress address) const;
  /// The stretch around `address` that no FDE covers. `address` must itself be uncovered.
  ElfRange gap_around(ElfAddress address) const;

 private:
  void read_header(ElfAddress header);
  void scan();
  /// The range of the entry at `offset` if it is an FDE. `next` gets the offset of the following entry.
  std::optional<ElfRange> read_entry(uint64_t offset, uint64_t& next) const;
  std::optional<uint8_t> encoding_of(uint64_t cie) const;

  uint32_t count() const;
  ElfAddress start_of(uint32_t index) const;
  ElfRange range_of(uint32_t index) const;
  uint32_t first_after(ElfAddress address) const;

  const ElfFile& file_;
  ElfAddress frames_start_;
  Bytes frames_;
  ElfAddress header_;
  Bytes table_;                    ///< Pairs of 32-bit offsets from header_: a function's start, and its FDE.
  std::vector<ElfRange> scanned_;  ///< By start, if there is no table.
  mutable std::map<uint64_t, std::optional<uint8_t>> encodings_;
};

}  // namespace prof
