// The unwinder's inner loop, for the great majority of frames: those whose rule is an offset from the stack pointer or
// the frame pointer, and needs no checks beyond the snapshot's bounds.
#pragma once

#include <vector>

#include "core/unwind/cursor.h"

namespace prof {

/// A direct-mapped cache in front of the files' rules, so that a step touches one cache line besides the stack.
class PlainSteps {
 public:
  /// Keeps the site for `frame`, if it is a plain one.
  void remember(const Frame& frame, const Site& site) {
    const Rule& rule = *site.rule;
    const bool from_fp = rule.kind == Rule::Kind::kFromFramePointer;
    if (!frame.is_return_address || site.arrival != Site::Arrival::kCall || site.is_landing || rule.interrupts ||
        rule.origin == Rule::Origin::kFramePointer || (!from_fp && rule.kind != Rule::Kind::kFromStackPointer) ||
        rule.is_cfa_a_bound || !std::in_range<uint16_t>(rule.cfa_offset) || !std::in_range<int16_t>(rule.fp_offset) ||
        !std::in_range<int16_t>(rule.return_offset) || frame.mapping->to_elf(frame.pc).value >> kAddressBits != 0) {
      return;
    }
    const uint64_t key = frame.pc.value + key_offset(*frame.mapping);
    entries_[index_of(key)] = {key,
                               &rule,
                               static_cast<uint16_t>(rule.cfa_offset),
                               static_cast<int16_t>(rule.fp_offset),
                               static_cast<int16_t>(rule.return_offset),
                               from_fp};
  }

  void clear() { entries_.assign(kEntries, {}); }

  /// Adds frames while their steps are known, succeed, and lead to a return address in `mapping`, a file's. The cursor
  /// is at a return address, and is left at the first frame that has not been added. Returns whether any was.
  bool run(Cursor& cursor, const Mapping& mapping, const StackMemory& memory, std::vector<Frame>& frames) const {
    if (!cursor.fp() || memory.snapshot().size() < sizeof(uint64_t)) return false;
    uint64_t pc = cursor.pc().value;
    uint64_t sp = cursor.sp();
    uint64_t fp = cursor.fp().value_or(0);
    // Copies, which the compiler can keep in registers across the stores to `frames`.
    const Entry* const entries = entries_.data();
    const ProcessRange code = mapping.range;
    const uint64_t offset = key_offset(mapping);
    const uint64_t address_mask = cursor.address_mask();
    const uint8_t* const stack = memory.snapshot().data();
    const uint64_t bottom = memory.range().start.value;
    const uint64_t last_word = memory.snapshot().size() - sizeof(uint64_t);
    for (size_t room = Walk::kDepthLimit - 1 - frames.size(); room > 0 && code.contains({pc - 1}); --room) {
      const Entry& entry = entries[index_of(pc + offset)];
      const uint64_t cfa = (entry.from_fp ? fp : sp) + entry.cfa_offset;
      const uint64_t return_slot = cfa - bottom + static_cast<uint64_t>(int64_t{entry.return_offset});
      const uint64_t fp_slot = cfa - bottom + static_cast<uint64_t>(int64_t{entry.fp_offset});
      if (entry.key != pc + offset || cfa <= sp || return_slot > last_word || fp_slot > last_word ||
          fp_slot < sp - bottom)
        break;
      const bool saves_fp = entry.fp_offset != 0;
      frames.push_back({{pc}, sp, &mapping, entry.rule, true});
      std::memcpy(&pc, stack + return_slot, sizeof pc);
      pc &= address_mask;
      uint64_t saved = 0;
      std::memcpy(&saved, stack + fp_slot, sizeof saved);
      fp = saves_fp ? saved : fp;
      sp = cfa;
    }
    const bool has_moved = sp != cursor.sp();
    cursor.move_to(pc, sp, fp);
    return has_moved;
  }

 private:
  static constexpr int kIndexBits = 13;
  static constexpr size_t kEntries = 1 << kIndexBits;
  static constexpr int kAddressBits = 40;

  struct Entry {
    uint64_t key = 0;  ///< The module's id plus one, above the ELF address.
    const Rule* rule = nullptr;
    uint16_t cfa_offset = 0;
    int16_t fp_offset = 0;
    int16_t return_offset = 0;
    bool from_fp = false;
  };

  static uint64_t key_offset(const Mapping& mapping) {
    return ((uint64_t{mapping.module->id} + 1) << kAddressBits) - mapping.bias;
  }
  static size_t index_of(uint64_t key) { return (key ^ key >> kIndexBits) % kEntries; }

  std::vector<Entry> entries_{kEntries};
};

}  // namespace prof
