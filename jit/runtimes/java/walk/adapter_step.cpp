#include "jit/runtimes/java/walk/adapter_step.h"

#include "core/unwind/analysis/symbolic_state.h"

namespace prof::java {
namespace {

/// In terms of the registers at the start.
std::optional<Operand> operand_for(const SymbolicState& state, SymbolicValue value) {
  if (value.symbol < kRegisterCount) return Operand{static_cast<Register>(value.symbol), value.offset};
  for (const SymbolicState::Slot& slot : state.slots()) {
    if (!slot.was_stored && slot.value == value && slot.address.symbol < kRegisterCount)
      return Operand{static_cast<Register>(slot.address.symbol), slot.address.offset, true};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Step> step_out_of_adapter(const Architecture& architecture, CodeReader code, uint64_t pc,
                                        ProcessRange range, Register sender) {
  using Flow = Instruction::Flow;
  constexpr uint32_t kMostInstructions = 600;  // Two for each of 255 arguments.
  SymbolicState state(architecture);
  const auto load_return_address = [&](uint32_t place) {
    Instruction load;
    load.add({Effect::Kind::kLoad, architecture.return_address, architecture.stack_pointer});
    if (!architecture.has_link_register()) state.apply(load, place);
  };
  for (uint32_t place = 1; place < kMostInstructions; ++place) {
    const std::optional<Instruction> next = architecture.decode(code(pc), pc);
    if (!next || next->flow == Flow::kCall) break;
    if (next->flow == Flow::kComputedJump) {
      load_return_address(place);
      const std::optional<Operand> link = operand_for(state, state[architecture.return_address]);
      const std::optional<Operand> top = operand_for(state, state[sender]);
      if (!link || !top || top->is_loaded) break;
      return Step{*link, *top, {architecture.frame_pointer}};
    }
    state.apply(*next, place);
    // Its branches lead past the rare cases.
    const bool goes_ahead = next->target > pc && range.contains({next->target});
    if (!goes_ahead && !next->goes_on()) break;
    pc = goes_ahead ? next->target : pc + next->length;
  }
  return std::nullopt;
}

}  // namespace prof::java
