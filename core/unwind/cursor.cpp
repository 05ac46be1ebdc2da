#include "core/unwind/cursor.h"

#include <bit>

#include "core/unwind/expression.h"

namespace prof {

// A signature takes the bits above the kernel's size of address, which differs between kernels. No code has them.
uint64_t address_mask_in(const Architecture& architecture, const AddressSpace& space) {
  if (!architecture.signs_return_addresses || space.mappings().empty()) return UINT64_MAX;
  return UINT64_MAX >> std::countl_zero(space.mappings().back().range.end.value | 1);
}

Cursor::Cursor(const Architecture& architecture, const AddressSpace& space, const Registers& registers,
               const StackMemory& memory)
    : architecture_(architecture),
      memory_(memory),
      address_mask_(address_mask_in(architecture, space)),
      first_(registers) {
  load_tracked(registers);
}

std::optional<ProcessAddress> Cursor::link_register(std::span<const Frame> frames) {
  catch_up(frames);
  const std::optional<uint64_t> link = all_registers().get(architecture_.return_address);
  return link ? std::optional(ProcessAddress{*link & address_mask_}) : std::nullopt;
}

void Cursor::load_tracked(const Registers& registers) {
  pc_ = registers.get(architecture_.program_counter).value_or(0);
  sp_ = registers.get(architecture_.stack_pointer).value_or(0);
  const std::optional<uint64_t> frame_pointer = registers.get(architecture_.frame_pointer);
  has_fp_ = frame_pointer.has_value();
  fp_ = frame_pointer.value_or(0);
}

void Cursor::catch_up(std::span<const Frame> frames) {
  Registers& registers = all_registers();
  for (; registers_frame_ + 1 < frames.size(); ++registers_frame_) {
    const Frame& frame = frames[registers_frame_];
    const uint64_t cfa = frames[registers_frame_ + 1].sp;
    registers.keep_only(architecture_.preserved_by_calls);
    for (const RegisterRule& saved : frame.rule->registers) {
      if (saved.kind == RegisterRule::Kind::kUndefined) {
        registers.set(saved.reg, std::nullopt);
      } else if (const uint64_t slot = plus(cfa, saved.offset); !is_popped(slot, frame.sp)) {
        registers.set(saved.reg, memory_.read(slot));
      }
    }
    registers.set(architecture_.return_address, std::nullopt);
  }
  registers.set(architecture_.program_counter, pc_);
  registers.set(architecture_.stack_pointer, sp_);
  registers.set(architecture_.frame_pointer, fp());
}

Cursor::Step Cursor::general_step(std::span<const Frame> frames) {
  using Kind = RegisterRule::Kind;
  catch_up(frames);
  Registers& registers = all_registers();
  const Frame& frame = frames.back();
  const Rule& rule = *frame.rule;
  ExpressionInputs inputs{registers, memory_, std::nullopt, frame.mapping == nullptr ? 0 : frame.mapping->bias};
  const auto failure = [](const Evaluation& result) {
    return result.lacked_memory ? Step::kLacksMemory : Step::kLacksRegister;
  };

  Evaluation cfa;
  if (!rule.cfa_expression.empty()) {
    cfa = evaluate(rule.cfa_expression, inputs);
  } else if (const std::optional<uint64_t> base = registers.get(rule.cfa_register)) {
    cfa.value = plus(*base, rule.cfa_offset);
  }
  if (!cfa.value) return failure(cfa);
  inputs.cfa = cfa.value;

  const bool lists_pc = rule.find(architecture_.program_counter) != nullptr;
  const Register source_of_pc = lists_pc ? architecture_.program_counter : architecture_.return_address;
  Registers caller = registers;
  caller.keep_only(architecture_.preserved_by_calls | bit(architecture_.return_address));
  caller.set(architecture_.stack_pointer, cfa.value);
  for (const RegisterRule& saved : rule.registers) {
    const bool is_vital = saved.reg == source_of_pc || saved.reg == architecture_.stack_pointer;
    Evaluation result;
    if (saved.kind == Kind::kAtCfa) result.value = plus(*cfa.value, saved.offset);
    if (saved.kind == Kind::kAtAddress || saved.kind == Kind::kValue) result = evaluate(saved.expression, inputs);
    if (result.value && saved.kind != Kind::kValue) {
      if (!is_vital && is_popped(*result.value, sp_)) continue;
      result = {memory_.read(*result.value), true};
    }
    if (is_vital && !result.value) return failure(result);
    caller.set(saved.reg, result.value);
  }
  const std::optional<uint64_t> return_address = caller.get(source_of_pc);
  if (!return_address) return Step::kLacksRegister;
  caller.set(source_of_pc, std::nullopt);  // What the link register held before the call is lost.
  caller.set(architecture_.program_counter, *return_address & address_mask_);
  registers = caller;
  registers_frame_ = frames.size();
  load_tracked(registers);
  return Step::kDone;
}

}  // namespace prof
