#include "core/unwind/plain_steps.h"

namespace prof {

void PlainSteps::remember(const Frame& frame, const Site& site) {
  constexpr size_t kMostRules = 1 << 15;
  const Rule& rule = *site.rule;
  if (!frame.is_return_address || site.arrival != Site::Arrival::kCall || site.is_landing || rule.interrupts ||
      frame.elf_pc().value >> kAddressBits != 0 || rules_.size() == kMostRules) {
    return;
  }
  Entry entry{.key = frame.pc.value + key_offset(*frame.mapping),
              .from_fp = rule.kind == Rule::Kind::kFromFramePointer};
  if (rule.kind != Rule::Kind::kOutermost) {
    const auto fits = [&](int32_t offset) { return offset <= -8 && int64_t{rule.cfa_offset} + offset >= 0; };
    if ((entry.from_fp == 0 && rule.kind != Rule::Kind::kFromStackPointer) ||
        rule.origin == Rule::Origin::kFramePointer || rule.is_cfa_a_bound ||
        !std::in_range<uint16_t>(rule.cfa_offset) || !fits(rule.return_offset) ||
        (rule.fp_offset != 0 && (!fits(rule.fp_offset) || (rule.cfa_offset + rule.fp_offset) % 2 != 0))) {
      return;
    }
    entry.cfa_offset = static_cast<uint16_t>(rule.cfa_offset);
    entry.return_offset = static_cast<uint16_t>(rule.cfa_offset + rule.return_offset);
    if (rule.fp_offset != 0) entry.fp_offset = static_cast<uint16_t>(rule.cfa_offset + rule.fp_offset);
  }
  const auto [number, is_new] = rule_numbers_.try_emplace(&rule, rules_.size());
  if (is_new) rules_.push_back(&rule);
  entry.rule = number->second % kMostRules;
  entries_[frame.pc.value % kEntries] = entry;
}

// Its speed is the latency from one return address to the next: two loads, and as little as can be between them. So the
// index is the address's own low bits, and all the checks are branches that the CPU runs ahead of.
PlainSteps::Outcome PlainSteps::run(Cursor& cursor, const Mapping& mapping, const StackMemory& memory,
                                    std::vector<Frame>& frames) const {
  // Copies, which the compiler can keep in registers across the stores to `frames`.
  const Entry* const entries = entries_.data();
  const Rule* const* const rules = rules_.data();
  const uint64_t code_start = mapping.range.start.value + 1;
  const uint64_t code_size = mapping.range.size();
  const uint64_t offset = key_offset(mapping);
  const uint64_t address_mask = cursor.address_mask();
  const uint8_t* const stack = memory.snapshot().data();
  const uint64_t bottom = memory.range().start.value;
  const uint64_t size = memory.snapshot().size();

  uint64_t word = cursor.pc().value;  // A signature may be above the address.
  uint64_t height = cursor.sp() - bottom;
  uint64_t fp = cursor.fp().value_or(0);
  const bool has_keys = ((code_start - mapping.bias) | code_size) >> (kAddressBits - 1) == 0;
  if (!cursor.fp() || height > size || !has_keys) return Outcome::kNothing;
  for (size_t room = Walk::kDepthLimit - 1 - std::min(frames.size(), Walk::kDepthLimit - 1); room > 0; --room) {
    const Entry& entry = entries[word % kEntries];
    const uint64_t pc = word & address_mask;
    if (entry.key != pc + offset || pc - code_start >= code_size) break;
    uint64_t base = height;
    if (entry.from_fp != 0) {
      base = fp - bottom;
      if (base < height || base > size) break;
    }
    const uint64_t top = base + entry.cfa_offset;
    const uint64_t fp_offset = entry.fp_offset;
    const uint64_t return_offset = entry.return_offset;
    if (top > size) break;
    frames.push_back({{pc}, bottom + height, &mapping, rules[entry.rule], true, false, 0, fp});
    if (top == base) return Outcome::kOutermost;
    std::memcpy(&word, stack + base + return_offset, sizeof word);
    // It is read even if it is not saved, since a branch on that would often be mispredicted.
    uint64_t saved = 0;
    std::memcpy(&saved, stack + base + (fp_offset & ~kNotSaved), sizeof saved);
    fp ^= (fp ^ saved) & ((fp_offset & kNotSaved) - 1);
    height = top;
  }
  if (bottom + height == cursor.sp()) return Outcome::kNothing;
  cursor.move_to(word & address_mask, bottom + height, fp);
  return Outcome::kMoved;
}

}  // namespace prof
