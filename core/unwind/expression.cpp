#include "core/unwind/expression.h"

#include <dwarf.h>

namespace prof {
namespace {

constexpr int kMostSteps = 1000;

std::optional<uint64_t> binary(uint8_t atom, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (atom) {
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_div:
      if (b == 0) return std::nullopt;
      return signed_b == -1 ? -a : static_cast<uint64_t>(signed_a / signed_b);
    case DW_OP_mod: return b == 0 ? std::nullopt : std::optional(a % b);
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return static_cast<uint64_t>(signed_a >> std::min<uint64_t>(b, 63));
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return signed_a < signed_b;
    case DW_OP_le: return signed_a <= signed_b;
    case DW_OP_gt: return signed_a > signed_b;
    case DW_OP_ge: return signed_a >= signed_b;
    default: return std::nullopt;
  }
}

/// Failure is sticky, so that no operation needs checks of its own.
class Machine {
 public:
  explicit Machine(const ExpressionInputs& inputs) : inputs_(inputs) {}

  Evaluation run(const Expression& expression) {
    for (int steps = 0; ok_ && next_ < expression.size(); ++steps) {
      if (steps == kMostSteps) return {};
      execute(expression[next_++]);
    }
    const uint64_t result = pop();
    return {ok_ ? std::optional(result) : std::nullopt, lacked_memory_};
  }

 private:
  void push(std::optional<uint64_t> value) {
    if (value && depth_ < stack_.size()) {
      stack_[depth_++] = *value;
    } else {
      ok_ = false;
    }
  }

  uint64_t peek(uint64_t index) {
    if (index < depth_) return stack_[depth_ - 1 - index];
    ok_ = false;
    return 0;
  }

  uint64_t pop() {
    const uint64_t value = peek(0);
    if (depth_ > 0) --depth_;
    return value;
  }

  void push_register(uint64_t reg, uint64_t offset) {
    const std::optional<uint64_t> value = inputs_.registers.get(reg);
    push(value ? std::optional(*value + offset) : std::nullopt);
  }

  void dereference(uint64_t size) {
    const uint64_t address = pop();
    const std::optional<uint64_t> word = ok_ ? inputs_.memory.read(address) : std::nullopt;
    lacked_memory_ = ok_ && !word;
    push(word && size < 8 ? *word & ((uint64_t{1} << 8 * size) - 1) : word);
  }

  void rotate(size_t count) {
    peek(count - 1);
    if (ok_) std::rotate(stack_.begin() + (depth_ - count), stack_.begin() + (depth_ - 1), stack_.begin() + depth_);
  }

  void execute(const Operation& operation) {
    const uint8_t atom = operation.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return push(atom - DW_OP_lit0);
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) return push_register(atom - DW_OP_reg0, 0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) return push_register(atom - DW_OP_breg0, operation.first);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return push(operation.first);
    switch (atom) {
      case DW_OP_nop: return;
      case DW_OP_addr: return push(operation.first + inputs_.bias);
      case DW_OP_call_frame_cfa: return push(inputs_.cfa);
      case DW_OP_regx: return push_register(operation.first, 0);
      case DW_OP_bregx: return push_register(operation.first, operation.second);
      case DW_OP_deref: return dereference(8);
      case DW_OP_deref_size: return dereference(operation.first);
      case DW_OP_dup: return push(peek(0));
      case DW_OP_over: return push(peek(1));
      case DW_OP_pick: return push(peek(operation.first));
      case DW_OP_drop: pop(); return;
      case DW_OP_swap: return rotate(2);
      case DW_OP_rot: return rotate(3);
      case DW_OP_plus_uconst: return push(pop() + operation.first);
      case DW_OP_neg: return push(-pop());
      case DW_OP_not: return push(~pop());
      case DW_OP_abs: return push(static_cast<int64_t>(peek(0)) < 0 ? -pop() : pop());
      case DW_OP_skip: next_ = operation.first; return;
      case DW_OP_bra: next_ = pop() != 0 ? operation.first : next_; return;
      default: const uint64_t right = pop(); return push(binary(atom, pop(), right));
    }
  }

  const ExpressionInputs& inputs_;
  std::array<uint64_t, 64> stack_{};
  size_t depth_ = 0;
  uint64_t next_ = 0;
  bool ok_ = true;
  bool lacked_memory_ = false;
};

}  // namespace

Evaluation evaluate(const Expression& expression, const ExpressionInputs& inputs) {
  return Machine(inputs).run(expression);
}

}  // namespace prof
