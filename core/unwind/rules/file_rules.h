// The rules of one file, compiled at first use and shared by every process that maps it.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <map>

#include "core/base/bounded_cache.h"
#include "core/unwind/analysis/entry_analysis.h"
#include "core/unwind/rules/cfi_faults.h"
#include "core/unwind/rules/function_finder.h"
#include "core/unwind/rules/stored_rules.h"

namespace prof {

/// One thread at a time may use it.
class FileRules {
 public:
  FileRules(const Architecture& architecture, const ElfFile& file, RuleSet& rules);

  Site site(ElfAddress pc, bool is_return_address) {
    const auto known = sites_.find(key(pc, is_return_address));
    return known != sites_.end() ? known->second : recall_or_compile(pc, is_return_address);
  }

  /// Checks the CFI at `pc` against the instructions, once, and corrects what they prove wrong.
  /// Returns whether the rule has changed.
  bool audit(ElfAddress pc, bool is_return_address);
  /// Takes such a correction back for good.
  void restore(ElfAddress pc, bool is_return_address, const Rule* rule) {
    sites_[key(pc, is_return_address)].rule = rule;
  }

  /// For a walk that has lost the frame pointer. See EntryAnalysis.
  std::optional<int32_t> frame_pointer_height(ElfAddress pc, bool is_return_address);

  /// The target of the call that ends at `return_address`: 0 if it is indirect, empty if there is no call.
  std::optional<uint64_t> call_before(ElfAddress return_address) const;

  bool is_go() const { return functions_.go().has_value(); }
  /// By Go's table, FDE or symbol.
  std::optional<ElfRange> function_at(ElfAddress address);
  /// If `address` is in a PLT's stub: the pointer that it jumps through.
  std::optional<ElfAddress> stub_slot(ElfAddress address) const;

  /// Where a function goes outside itself.
  struct Exits {
    std::vector<ElfAddress> targets;  ///< Of jumps.
    bool goes_anywhere = false;
    std::vector<std::pair<ElfAddress, ElfAddress>> calls;  ///< The end and the target of each direct one.
  };
  const Exits& exits_of(ElfRange function);

  /// Whether the call that ends at `return_address` can have led to a frame at `callee`, tail calls included.
  bool may_lead_to(ElfAddress return_address, std::optional<ElfAddress> callee);

  /// The rules that came from them stay.
  void drop_analyses() { analyses_.clear(); }
  /// For later runs.
  void save() { stored_.save(); }

 private:
  static constexpr uint64_t kMostAnalysedBytes = 256 << 10;  ///< Of code; its analysis is some fifty times as large.

  static uint64_t key(ElfAddress pc, bool is_return_address) { return pc.value << 1 | uint64_t{is_return_address}; }

  Site recall_or_compile(ElfAddress pc, bool is_return_address);
  Site compile(ElfAddress pc, bool is_return_address);
  const Rule* from_go_table(ElfAddress pc, bool is_return_address);
  const Rule* known_row_at(ElfAddress address);
  const Rule* from_cfi(ElfAddress pc, bool is_return_address);
  const Rule* from_instructions(ElfAddress pc, bool is_return_address);
  const Rule* corrected(const Rule* stated, ElfAddress pc, bool is_return_address);
  bool is_suspect(const CfiRow& row, ElfAddress pc);
  bool moves_stack_before(ElfAddress start, ElfAddress pc);
  const Rule* without_faults(const Rule* stated, ElfAddress pc, bool is_return_address);
  bool ends_fiber(ElfAddress label) const;
  bool is_process_entry(ElfAddress address);
  const EntryAnalysis& analysis_of(const FunctionBounds& function);

  bool may_jump_to(ElfAddress start, std::optional<ElfAddress> callee);
  auto code() const {
    return [this](uint64_t address) { return file_.bytes_at({address}); };
  }

  const Architecture& architecture_;
  const ElfFile& file_;
  RuleSet& rules_;
  FileCfi cfi_;
  FunctionFinder functions_;
  StoredRules stored_;
  absl::flat_hash_map<uint64_t, Site> sites_;
  /// CFI rows by their end, each with the lowest address that has been asked about: libdw's own start may be too low.
  absl::btree_map<ElfAddress, std::pair<ElfAddress, const Rule*>> rows_;
  BoundedCache<uint64_t, EntryAnalysis> analyses_{kMostAnalysedBytes};  ///< By a function's start.
  /// By a function's start, how far it is known to leave the stack pointer alone.
  absl::flat_hash_map<uint64_t, uint64_t> frameless_until_;
  absl::flat_hash_map<uint64_t, CfiFault> faults_;  ///< By a function's start.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, bool> links_;
  std::map<ElfAddress, Exits> exits_;
  absl::flat_hash_map<uint64_t, std::optional<int32_t>> heights_;
};

}  // namespace prof
