// The kernel's functions, from /proc/kallsyms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/base/mapped_region.h"
#include "symbolize/naming.h"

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

  /// 0 if unknown.
  uint64_t address_of(std::string_view name) const;
  /// Where the run of functions from `start` on ends.
  uint64_t end_of_code(uint64_t start) const;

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
  /// With `recorded`, it names that kernel's addresses: by the running one if that is the same, or else by the copy.
  explicit KernelSymbols(const std::optional<RecordedKernel>& recorded);

  /// Empty if unknown, as it always is where the kernel hides its addresses.
  std::string_view find(uint64_t address);
  /// The limit that kept prof from reading the symbols, with its fix; null if none did.
  const char* shortage() const { return shortage_; }

 private:
  const KernelSymbolTable& live();
  void align_with(const RecordedKernel& recorded);

  std::string modules_;
  const char* shortage_ = nullptr;
  std::optional<KernelSymbolTable> cached_;
  std::optional<KernelSymbolTable> live_;
  uint64_t shift_ = 0;  ///< From a recorded address to the table's.
  /// The recorded addresses that may be named. Modules move on their own, so after another boot they are not.
  std::pair<uint64_t, uint64_t> nameable_{0, UINT64_MAX};
};

}  // namespace prof
