// The unwinder's inner loop, for the great majority of frames: those whose rule is an offset from the stack pointer or
// the frame pointer, and needs no checks beyond the snapshot's bounds.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "core/unwind/cursor.h"

namespace prof {

/// A direct-mapped cache in front of the files' rules, so that a step touches one cache line besides the stack.
class PlainSteps {
 public:
  /// Keeps the site for `frame`, if it is a plain one.
  void remember(const Frame& frame, const Site& site);
  void clear() { entries_.assign(kEntries, {}); }

  enum class Outcome : uint8_t { kNothing, kMoved, kOutermost };
  /// Adds frames while their steps are known, succeed, and lead to a return address in `mapping`, a file's. The cursor
  /// is at a return address, and is left at the first frame that has not been added.
  Outcome run(Cursor& cursor, const Mapping& mapping, const StackMemory& memory, std::vector<Frame>& frames) const;

 private:
  static constexpr size_t kEntries = 1 << 14;
  static constexpr int kAddressBits = 40;
  static constexpr uint64_t kNotSaved = 1;  ///< No slot is at an odd offset.

  /// The offsets are from the register that the rule starts from.
  struct Entry {
    uint64_t key = 0;         ///< The module's id plus one, above the ELF address.
    uint16_t cfa_offset = 0;  ///< 0 for a thread's first frame.
    uint16_t return_offset = 0;
    uint16_t fp_offset = kNotSaved;
    uint16_t rule : 15 = 0;  ///< An index into rules_.
    uint16_t from_fp : 1 = 0;
  };

  static uint64_t key_offset(const Mapping& mapping) {
    return ((uint64_t{mapping.module->id} + 1) << kAddressBits) - mapping.bias;
  }

  std::vector<Entry> entries_{kEntries};
  std::vector<const Rule*> rules_;
  absl::flat_hash_map<const Rule*, uint16_t> rule_numbers_;
};

}  // namespace prof
