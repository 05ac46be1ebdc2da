// Names the addresses of one binary, from the best of its symbols and debug files.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/unwind/rules/function_finder.h"
#include "symbolize/debug_files/debug_files.h"
#include "symbolize/demangle/ada_units.h"
#include "symbolize/dwarf/source_map.h"

namespace prof {

/// Construction does the slow loading. One thread at a time may use it.
class BinaryNames {
 public:
  BinaryNames(BinaryIdentity binary, const NamingOptions& options, DebugFiles& debug_files, Warnings& warnings);

  /// For when there is time to spare before the first address.
  void read_ahead();

  /// Never empty. Without `use_source`, DWARF is left unread.
  SourceFrames frames_at(ElfAddress address, bool use_source);
  /// See SourceMap::place_of().
  uint64_t place_of(ElfAddress address) { return source_ ? source_->place_of(address) : 0; }
  /// The function that a call through the pointer at `slot` goes to; empty if that is not known.
  std::string function_in_slot(ElfAddress slot) const;
  /// All the addresses from the one last asked about up to this have the same frames. It is known only where no DWARF
  /// is read.
  ElfAddress same_until() const { return same_until_; }
  /// Whether a full symbol table was found, and not just the exported symbols.
  bool has_symbols() const { return has_symbols_; }
  /// Whether the file was found of which the binary is only the loaded part.
  bool has_original() const { return original_ != nullptr; }

 private:
  /// Otherwise it does without DWARF from then on.
  void unless_short_of_memory(absl::FunctionRef<void()> read_source);
  bool is_folded_with_another(const SourceFrame& function, ElfAddress address);
  SourceMap* source();
  SourceFrames go_frames_at(ElfAddress address) const;
  std::string symbol_at(ElfAddress address);
  std::string stand_in_for(ElfAddress address);

  BinaryIdentity binary_;
  const NamingOptions& options_;
  DebugFiles& debug_files_;
  Warnings& warnings_;
  const ElfFile* unopened_dwarf_ = nullptr;
  std::unique_ptr<ElfFile> original_;
  std::unique_ptr<ElfFile> in_place_;
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<ElfFile> mini_debug_info_;
  std::unique_ptr<ElfFile> supplement_;
  std::unique_ptr<SymbolTable> symbols_;
  std::unique_ptr<SourceMap> source_;
  std::unique_ptr<FunctionFinder> functions_;
  std::optional<AdaUnits> ada_units_;
  bool has_symbols_ = false;
  std::map<ElfAddress, bool> is_folded_;  ///< By the start of the function.
  SourceFrame last_symbol_;
  ElfAddress same_until_;
};

}  // namespace prof
