// Tells a binary's Ada symbols from its C ones, which can look the same.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "core/binary/elf_file.h"

namespace prof {

/// GNAT gives each library unit variables that are named after it: UNIT_E for its elaboration, and UNITB and UNITS for
/// its version. The files must outlive this.
class AdaUnits {
 public:
  explicit AdaUnits(std::vector<const ElfFile*> files) : files_(std::move(files)) {}

  bool has(std::string_view symbol);

 private:
  std::vector<const ElfFile*> files_;  ///< Until they have been read.
  absl::flat_hash_set<std::string_view> roots_;
};

}  // namespace prof
