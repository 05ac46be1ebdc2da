// The executable mappings of one process at one moment.
#pragma once

#include <vector>

#include "core/base/address.h"
#include "core/binary/module_table.h"

namespace prof {

struct Mapping {
  ProcessRange range;
  const Module* module = nullptr;  ///< Null for code that is in no ELF file.
  uint64_t bias = 0;

  /// If the module's file could not be opened, this is the offset in the file.
  ElfAddress to_elf(ProcessAddress address) const { return {address.value - bias}; }
  ProcessAddress to_process(ElfAddress address) const { return {address.value + bias}; }
  const ElfFile* elf() const { return module == nullptr ? nullptr : module->elf.get(); }
};

/// Opens the mapped file and works out its load bias.
Mapping resolve_mapping(const MappedFile& mapped, ModuleTable& modules);

class AddressSpace {
 public:
  /// Replaces whatever it overlaps. The kernel does not report unmapping, so this is the only way mappings go.
  void add(const Mapping& mapping);

  /// The result lasts until the next add().
  const Mapping* find(ProcessAddress address) const;
  const std::vector<Mapping>& mappings() const { return mappings_; }

 private:
  std::vector<Mapping> mappings_;  ///< Disjoint, by address.
};

}  // namespace prof
