#include "jit/runtimes/java/walk/frame_shape.h"

namespace prof::java {
namespace {

/// What some instructions do to the stack pointer, and with the two registers of a frame record.
class StackUse {
 public:
  explicit StackUse(const Architecture& architecture) : architecture_(architecture) {}

  /// Returns whether the instruction touches the stack. Empty if it sets the stack pointer from something else.
  std::optional<bool> apply(const Instruction& instruction) {
    const Register top = architecture_.stack_pointer;
    if ((instruction.clobbered & bit(top)) != 0) return std::nullopt;
    bool touches = false;
    for (const Effect& effect : instruction.each_effect()) {
      if (effect.kind == Effect::Kind::kConstant && effect.reg != top) constant_ = effect;
      if (effect.reg == top && effect.kind != Effect::Kind::kStore) {
        const std::optional<int64_t> step = step_of(effect);
        if (!step) return std::nullopt;
        height += *step;
      } else if (effect.base != top || (effect.kind != Effect::Kind::kLoad && effect.kind != Effect::Kind::kStore)) {
        continue;
      } else if (effect.reg == architecture_.frame_pointer || effect.reg == architecture_.return_address) {
        transfers_.emplace_back() = {effect.kind, effect.reg, height + effect.offset};
      }
      touches = true;
    }
    return touches;
  }

  bool has(Effect::Kind kind, Register reg, int64_t slot) const {
    return std::ranges::count(transfers_, Transfer{kind, reg, slot}) > 0;
  }

  /// Whether the register had been saved there before these instructions. A short method saves and loads it within
  /// them.
  bool is_waiting_in(Register reg, int64_t slot) const {
    return has(Effect::Kind::kLoad, reg, slot) && !has(Effect::Kind::kStore, reg, slot);
  }

  int64_t height = 0;  ///< Of the stack pointer, above where it began.

 private:
  using Transfer = std::tuple<Effect::Kind, Register, int64_t>;

  std::optional<int64_t> step_of(const Effect& effect) const {
    if (effect.base != architecture_.stack_pointer) return std::nullopt;
    if (effect.kind == Effect::Kind::kCopy) return effect.offset;
    if (!constant_ || constant_->reg != effect.operand) return std::nullopt;
    if (effect.kind == Effect::Kind::kAdd) return constant_->offset;
    return effect.kind == Effect::Kind::kSubtract ? std::optional(-int64_t{constant_->offset}) : std::nullopt;
  }

  const Architecture& architecture_;
  std::optional<Effect> constant_;
  std::vector<Transfer> transfers_;
};

}  // namespace

FrameShape shape_at(const Architecture& architecture, CodeReader code, const ShapeSearch& search) {
  using Flow = Instruction::Flow;
  constexpr int kMostInstructions = 48;
  constexpr int kLongestRest = 5;  // Between an epilogue and its return comes only the poll for a safepoint.
  constexpr int64_t kLargestChange = 1 << 20;
  const Register base = architecture.frame_pointer;
  const Register link = architecture.return_address;
  StackUse use(architecture);
  int64_t highest = 0;
  uint64_t address = search.pc;
  for (int count = 0, rest = 0; count < kMostInstructions && rest < kLongestRest; ++count) {
    const std::optional<Instruction> next = architecture.decode(code(address), address);
    const std::optional<bool> touches = next && next->flow != Flow::kCall ? use.apply(*next) : std::nullopt;
    if (!touches || std::abs(use.height) > kLargestChange) break;
    // A method that passes an exception on leaves by a jump.
    const bool has_left = !next->goes_on() && next->flow != Flow::kReturn &&
                          use.has(Effect::Kind::kLoad, base, use.height + architecture.pushed_by_call - 16);
    if (next->flow == Flow::kReturn || has_left) {
      const int64_t size = use.height + (has_left ? architecture.pushed_by_call : 0);
      return {static_cast<int32_t>(size), !use.is_waiting_in(base, size - 16),
              architecture.has_link_register() && !use.is_waiting_in(link, size - 8)};
    }
    if (!next->goes_on()) break;
    highest = std::max(highest, use.height);
    address += next->length;
    rest = *touches || address < search.prologue_end ? 0 : rest + 1;
  }
  // A method that is entered in the middle of a loop has a second prologue, which shows by its making a record.
  const int64_t size = search.full_size + use.height;
  const bool makes_record = use.has(Effect::Kind::kStore, base, size - 16);
  if (search.pc >= search.prologue_end && !makes_record) return {static_cast<int32_t>(search.full_size + highest)};
  return {static_cast<int32_t>(size), makes_record, use.has(Effect::Kind::kStore, link, size - 8)};
}

}  // namespace prof::java
