#include "core/unwind/rules/exception_landing.h"

#include <set>

namespace prof {

bool is_landing(const Architecture& architecture, CodeReader code, uint64_t pc, const Rule& stated) {
  // Only a function that hands an exception over saves the first register, in which it is passed.
  const RegisterRule* first = stated.find(0);
  if (first == nullptr || first->kind != RegisterRule::Kind::kAtCfa || stated.interrupts ||
      (stated.cfa_register != architecture.frame_pointer && !architecture.has_link_register())) {
    return false;
  }
  // After the call that overwrites comes at most one more, to a hook for debuggers, and then the jump to the new stack.
  constexpr size_t kMostInstructions = 200;
  using Flow = Instruction::Flow;
  std::set<uint64_t> seen;
  for (std::vector<std::pair<uint64_t, int>> paths{{pc, 0}}; !paths.empty() && seen.size() < kMostInstructions;) {
    const auto [address, calls] = paths.back();
    paths.pop_back();
    const auto instruction =
        calls <= 1 && seen.insert(address).second ? architecture.decode(code(address), address) : std::nullopt;
    if (!instruction) continue;
    for (const Effect& effect : instruction->each_effect()) {
      const bool is_own_frame = effect.base == architecture.stack_pointer || effect.base == architecture.frame_pointer;
      const bool leaves_frame =
          effect.kind == Effect::Kind::kAdd || (effect.kind == Effect::Kind::kCopy && !is_own_frame);
      if (effect.reg == architecture.stack_pointer && leaves_frame) return true;
    }
    const Flow flow = instruction->flow;
    if (flow == Flow::kBranch || flow == Flow::kJump) paths.emplace_back(instruction->target, calls);
    if (instruction->goes_on()) paths.emplace_back(address + instruction->length, calls + int{flow == Flow::kCall});
  }
  return false;
}

// The frame holds a description of its caller, in which the return address follows the CFA.
Rule rule_while_landing(const Architecture& architecture, const StackMemory& memory, uint64_t sp, uint64_t cfa) {
  constexpr uint64_t kLargestFrame = 4096;
  for (uint64_t slot = sp; cfa - sp < kLargestFrame && slot + 8 < cfa; slot += 8) {
    // Its pointers into the stack may equal the CFA too, but no code address follows those.
    const uint64_t next = memory.read(slot + 8).value_or(0);
    if (memory.read(slot) != cfa || next < kLargestFrame || next - sp < (1 << 24)) continue;
    Rule rule{.origin = Rule::Origin::kInstructions,
              .cfa_register = architecture.stack_pointer,
              .cfa_offset = static_cast<int32_t>(cfa - sp)};
    for (Register reg = 0; reg < kRegisterCount; ++reg) {
      if (reg == architecture.return_address) {
        rule.registers.push_back({reg, RegisterRule::Kind::kAtCfa, static_cast<int32_t>(slot + 8 - cfa)});
      } else if ((architecture.preserved_by_calls & bit(reg)) != 0) {
        rule.registers.push_back({.reg = reg});
      }
    }
    return rule;
  }
  return {.kind = Rule::Kind::kNone};
}

}  // namespace prof
