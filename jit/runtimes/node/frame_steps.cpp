#include "jit/runtimes/node/frame_steps.h"

namespace prof::node {
namespace {

/// A JavaScript function's frame has its record at the very top.
Rule rule_with_frame(const Architecture& architecture) {
  Rule rule = frame_record_rule(architecture);
  rule.origin = Rule::Origin::kTable;
  rule.is_cfa_a_bound = false;
  return rule;
}

/// For code that has put nothing on the stack.
Rule rule_without_frame(const Architecture& architecture) {
  Rule rule{.cfa_register = architecture.stack_pointer, .cfa_offset = architecture.pushed_by_call};
  if (!architecture.has_link_register())
    rule.registers.push_back({architecture.return_address, RegisterRule::Kind::kAtCfa, -architecture.pushed_by_call});
  return rule;
}

/// It may be the frame of a caller.
bool points_at_javascript_frame(const RuntimeFrames::Position& position) {
  return closure_in_frame(position.stack, position.cursor.sp(), position.cursor.fp().value_or(0)) != 0;
}

}  // namespace

// Before a function has made its frame, and after it has taken it down, its return address is at the top of the stack
// or in a register.
bool FrameSteps::may_lack_frame(const Position& position) {
  constexpr uint64_t kCodeSpan = 256 << 20;  // All of an isolate's code lies within so much.
  const Cursor& cursor = position.cursor;
  const auto may_be_code = [&](uint64_t word) {
    const ProcessAddress address{word & cursor.address_mask()};
    return address + kCodeSpan - cursor.pc() < 2 * kCodeSpan || builtins_.at(address) != nullptr;
  };
  if (may_be_code(position.stack.read(cursor.sp()).value_or(0))) return true;
  if (position.is_return_address) return false;
  if (!position.callees.empty() || may_be_code(position.stack.read(cursor.sp() + kWord).value_or(0))) return true;
  const RegisterSet reserved = bit(architecture_.program_counter) | bit(architecture_.stack_pointer) |
                               bit(architecture_.frame_pointer) | bit(registers_on(architecture_).root);
  for (Register reg = 0; reg < kRegisterCount; ++reg) {
    const bool is_free = (architecture_.general_registers & ~reserved & bit(reg)) != 0;
    if (is_free && may_be_code(position.sampled.get(reg).value_or(cursor.pc().value))) return true;
  }
  return false;
}

// The walker would find the same from the instructions, at several times the cost of all else.
const Rule* FrameSteps::in_code_page(const Position& position) {
  const Cursor& cursor = position.cursor;
  const std::span callees = position.callees;
  if (callees.size() == 1 && callees.front().rule == without_frame_ &&
      builtins_.role_at(callees.front().pc) == Builtins::Role::kPrologue &&
      is_code(cursor.code_address_at(cursor.sp()))) {
    return without_frame_;
  }
  return points_at_javascript_frame(position) && !may_lack_frame(position) ? with_frame_ : nullptr;
}

// A stripped file does not say where a builtin starts, and these two do not end with a plain return.
const Rule* FrameSteps::in_builtin(const Position& position) {
  const Cursor& cursor = position.cursor;
  const Builtins::Role role = builtins_.role_at(cursor.pc());
  const ProcessAddress caller =
      architecture_.has_link_register()
          ? ProcessAddress{position.sampled.get(architecture_.return_address).value_or(0) & cursor.address_mask()}
          : cursor.code_address_at(cursor.sp());
  const bool is_from_code_page = code_.is_in_code_page(caller);
  // Where a handler has a frame, that is not of JavaScript.
  if (role == Builtins::Role::kHandler && points_at_javascript_frame(position) &&
      (is_from_code_page || builtins_.role_at(caller) == Builtins::Role::kInterpreter)) {
    return without_frame_;
  }
  const bool is_prologue = role == Builtins::Role::kPrologue && !architecture_.has_link_register();
  return is_prologue && is_from_code_page ? without_frame_ : nullptr;
}

const Rule* FrameSteps::rule_at(const Position& position, RuleSet& rules) {
  if (with_frame_ == nullptr) {
    with_frame_ = rules.intern(rule_with_frame(architecture_));
    without_frame_ = rules.intern(rule_without_frame(architecture_));
  }
  if (code_.is_in_code_page(position.cursor.pc())) return in_code_page(position);
  return position.callees.empty() ? in_builtin(position) : nullptr;
}

}  // namespace prof::node
