// The rules of one file that earlier runs have compiled, mapped from the cache folder.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/binary/derived_file.h"
#include "core/unwind/rules/rule_set.h"

namespace prof {

/// It holds only what follows from the file alone, and no rule that has an expression. One thread at a time may use it.
class StoredRules {
 public:
  /// Both must outlive it.
  StoredRules(const ElfFile& file, RuleSet& rules);

  /// `key` is the caller's own.
  std::optional<Site> site(uint64_t key);
  /// The rule of the CFI at `address`; null if it is not stored.
  const Rule* row_at(ElfAddress address);

  // These are found by later runs.
  void add_site(uint64_t key, const Site& site);
  void add_row(ElfRange range, const Rule* rule);
  /// Writes the file anew, if enough has been added to be worth that.
  void save();

 private:
  struct PackedRule {
    struct Saved {
      int32_t offset = 0;
      uint16_t reg = 0;
      uint16_t kind = 0;
    };
    uint8_t kind = 0;
    uint8_t origin = 0;
    uint8_t cfa_register = 0;
    uint8_t count = 0;  ///< Of `saved`.
    int32_t cfa_offset = 0;
    std::array<Saved, 13> saved{};
  };
  /// A site, or a row that ends at `key`.
  struct Entry {
    uint64_t key = 0;
    uint32_t extra = 0;  ///< Whether the site is audited; the size of the row.
    uint32_t rule = 0;
  };
  struct Counts {
    uint64_t rules = 0;
    uint64_t sites = 0;
  };

  /// Null if there is no such rule.
  const Rule* unpack(uint32_t number);
  /// Empty if the rule cannot be stored.
  std::optional<uint32_t> number_of(const Rule* rule);
  bool has_room() const;

  RuleSet& rules_;
  DerivedFile file_;
  MappedRegion region_;
  std::span<const Entry> sites_;  ///< By key.
  std::span<const Entry> rows_;   ///< Likewise.
  std::vector<PackedRule> packed_;
  std::vector<const Rule*> unpacked_;
  absl::flat_hash_map<std::string, uint32_t> numbers_by_bytes_;
  absl::flat_hash_map<const Rule*, std::optional<uint32_t>> numbers_;
  std::vector<Entry> new_sites_;
  std::vector<Entry> new_rows_;
};

}  // namespace prof
