#include "core/unwind/analysis/symbolic_state.h"

#include <bit>

namespace prof {
namespace {

constexpr size_t kMostSlots = 96;

SymbolicValue made_by(uint32_t place, Register reg) { return {(place + 1) * 128 + reg}; }
SymbolicValue merged_at(uint32_t place, Register reg) { return {(place + 1) * 128 + 64 + reg}; }

}  // namespace

SymbolicState::SymbolicState(const Architecture& architecture) : architecture_(&architecture) {
  for (Register reg = 0; reg < kRegisterCount; ++reg) registers_[reg] = {reg};
}

bool SymbolicState::is_on_stack(SymbolicValue address) const {
  return address.symbol == stack_pointer().symbol || address.symbol == architecture_->stack_pointer ||
         address.symbol == registers_[architecture_->frame_pointer].symbol;
}

void SymbolicState::store(SymbolicValue address, SymbolicValue value) {
  std::erase_if(slots_, [&](const Slot& slot) { return slot.address == address && slot.was_stored; });
  if (is_on_stack(address) && slots_.size() < kMostSlots) slots_.push_back({address, value, true});
}

SymbolicValue SymbolicState::load(SymbolicValue address, SymbolicValue fresh) {
  const auto latest = std::ranges::find(slots_.rbegin(), slots_.rend(), address, &Slot::address);
  if (latest != slots_.rend()) return latest->value;
  // What an epilogue pops must be remembered even if the body has filled the table.
  if (is_on_stack(address) && slots_.size() < 2 * kMostSlots) slots_.push_back({address, fresh, false});
  return fresh;
}

void SymbolicState::apply(const Instruction& instruction, uint32_t place) {
  for (RegisterSet rest = instruction.clobbered; rest != 0; rest &= rest - 1) {
    const auto reg = static_cast<Register>(std::countr_zero(rest));
    registers_[reg] = made_by(place, reg);
  }
  const SymbolicValue old_top = stack_pointer();
  for (const Effect& effect : instruction.each_effect()) {
    const SymbolicValue sum = registers_[effect.base] + effect.offset;
    switch (effect.kind) {
      case Effect::Kind::kCopy: registers_[effect.reg] = sum; break;
      case Effect::Kind::kLoad: registers_[effect.reg] = load(sum, made_by(place, effect.reg)); break;
      case Effect::Kind::kStore: store(sum, registers_[effect.reg]); break;
      case Effect::Kind::kConstant: registers_[effect.reg] = {SymbolicValue::kZero, effect.offset}; break;
      case Effect::Kind::kAdd:
      case Effect::Kind::kSubtract: {
        const SymbolicValue operand = registers_[effect.operand];
        const int64_t amount = effect.kind == Effect::Kind::kAdd ? operand.offset : -int64_t{operand.offset};
        registers_[effect.reg] = operand.symbol == SymbolicValue::kZero ? sum + amount : made_by(place, effect.reg);
      }
    }
  }
  // What has been popped is no longer in a snapshot.
  const SymbolicValue top = stack_pointer();
  if (top == old_top) return;
  std::erase_if(slots_, [&](const Slot& slot) {
    return slot.was_stored && slot.address.symbol == top.symbol && slot.address.offset < top.offset;
  });
}

bool SymbolicState::merge(const SymbolicState& other, uint32_t place) {
  // The two have most slots in the same order, so each search starts where the last one ended.
  auto next = other.slots_.begin();
  const auto is_missing = [&](const Slot& slot) {
    const auto found = std::find(next, other.slots_.end(), slot);
    if (found == other.slots_.end()) return std::find(other.slots_.begin(), next, slot) == next;
    next = found;
    return false;
  };
  bool changed = std::erase_if(slots_, is_missing) > 0;
  for (Register reg = 0; reg < kRegisterCount; ++reg) {
    if (registers_[reg] == other.registers_[reg] || registers_[reg] == merged_at(place, reg)) continue;
    registers_[reg] = merged_at(place, reg);
    changed = true;
  }
  return changed;
}

}  // namespace prof
