// Call frame information, decoded by libdw and compiled into rules.
#pragma once

#include <memory>

#include "core/binary/dwarf_file.h"
#include "core/machine/architecture.h"

struct Dwarf_CFI_s;

namespace prof {

struct CfiRow {
  Rule rule;
  /// The end is right, but libdw may give too low a start after DW_CFA_restore_state.
  ElfRange range;
};

/// The .eh_frame of an ELF image. One thread at a time may use it.
class EhFrame {
 public:
  /// `is_indexed` says that the image has an .eh_frame_hdr.
  EhFrame(ElfHandle elf, bool is_indexed);
  EhFrame(const EhFrame&) = delete;
  EhFrame& operator=(const EhFrame&) = delete;
  ~EhFrame();

  std::optional<CfiRow> row_at(const Architecture& architecture, ElfAddress address);

 private:
  ElfHandle elf_;
  bool is_indexed_;
  int lookups_ = 0;
  Dwarf_CFI_s* cfi_ = nullptr;
};

/// A file's .eh_frame and, where that has no answer, its .debug_frame. One thread at a time may use it.
class FileCfi {
 public:
  explicit FileCfi(const ElfFile& file);

  std::optional<CfiRow> row_at(const Architecture& architecture, ElfAddress address);

 private:
  const ElfFile& file_;
  EhFrame eh_frame_;
  std::optional<std::unique_ptr<DwarfFile>> debug_frame_;  ///< Opened at the first need.
};

}  // namespace prof
