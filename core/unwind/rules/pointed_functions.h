// Finds the functions of a stripped file that only a pointer leads to, as from a table of commands.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <vector>

#include "core/binary/elf_file.h"
#include "core/machine/architecture.h"

namespace prof {

/// A number may point into code by chance, and a table may hold the cases of a switch. So it counts only if it points
/// at the saving of a register, which follows a call, padding, or an instruction that does not go on.
class PointedFunctions {
 public:
  /// Both must outlive it.
  PointedFunctions(const Architecture& architecture, const ElfFile& file, ElfRange wanted)
      : architecture_(architecture), file_(file), wanted_(wanted) {}

  /// Takes all the instructions of `wanted` in order, and any others that may name an address there.
  void take(const Instruction& instruction, ElfAddress address, Bytes bytes);
  std::vector<ElfAddress> starts();

 private:
  void note(uint64_t number);
  bool has_prologue(ElfAddress start) const;

  const Architecture& architecture_;
  const ElfFile& file_;
  ElfRange wanted_;
  ElfAddress reached_;  ///< Where the latest instruction runs on to, unless it is a call or padding.
  std::vector<ElfAddress> prologues_;
  absl::flat_hash_set<uint64_t> numbers_;
};

}  // namespace prof
