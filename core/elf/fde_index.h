// The address ranges of a file's FDEs: where its functions start and end, even when it is stripped.
#pragma once

#include <optional>
#include <vector>

#include "core/elf/elf_file.h"

namespace prof {

class FdeIndex {
 public:
  explicit FdeIndex(const ElfFile& file);

  std::optional<ElfRange> find(ElfAddress address) const;
  /// The stretch around `address` that no FDE covers. `address` must itself be uncovered.
  ElfRange gap_around(ElfAddress address) const;

 private:
  std::vector<ElfRange> ranges_;  ///< By start.
};

}  // namespace prof
