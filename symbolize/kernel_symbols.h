// The kernel's functions, from /proc/kallsyms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/base/mapped_region.h"

namespace prof {

/// A table of the kernel's symbols in a form that can be stored and mapped again.
class KernelSymbolTable {
 public:
  struct Entry {
    uint64_t address = 0;
    uint32_t name = 0;          ///< An offset into the names; 0, an empty name, where code ends.
    uint32_t is_transient = 0;  ///< Code such as a BPF program, which comes and goes.
  };

  /// `modules` is the text of /proc/modules, which says where each module ends.
  static KernelSymbolTable read(int kallsyms, std::string_view modules);
  /// Empty unless a table was stored under `identity`, and is intact.
  static std::optional<KernelSymbolTable> from_cache(std::string_view identity);
  void store(std::string_view identity) const;

  /// Empty if unknown. A table from the cache knows no transient code.
  std::string_view find(uint64_t address) const;

 private:
  void add_line(std::string_view line);
  std::span<const Entry> entries() const { return stored_ ? stored_entries_ : entries_; }
  Bytes names() const { return stored_ ? stored_names_ : as_bytes(names_); }

  std::vector<Entry> entries_;
  std::string names_{'\0'};
  MappedRegion stored_;
  std::span<const Entry> stored_entries_;
  Bytes stored_names_;
};

/// The running kernel's symbols. The kernel takes longer to print them than prof takes for all the rest of a short
/// recording, so they are cached until the next boot or change of modules.
class KernelSymbols {
 public:
  KernelSymbols();

  /// Empty if unknown, as it always is where the kernel hides its addresses.
  std::string_view find(uint64_t address);

 private:
  const KernelSymbolTable& live();

  std::string modules_;
  std::optional<KernelSymbolTable> cached_;
  std::optional<KernelSymbolTable> live_;
};

}  // namespace prof
