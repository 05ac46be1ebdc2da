#include "core/unwind/analysis/exit_analysis.h"

#include <absl/container/flat_hash_set.h>
#include <dwarf.h>

#include <deque>

#include "core/unwind/analysis/symbolic_state.h"

namespace prof {
namespace {

using Flow = Instruction::Flow;
using Kind = RegisterRule::Kind;

constexpr uint32_t kMostInstructions = 4000;
constexpr uint32_t kMostInPrologue = 64;

struct Path {
  uint64_t address = 0;
  SymbolicState state;
  std::vector<SymbolicValue> tops_at_calls;
  /// The stack pointer's latest value that can be worked out from the registers at the start.
  SymbolicValue known_top = state.stack_pointer();
};

/// Where the frame record at the search's start, if there is one, has its return address.
SymbolicValue record_link(const Architecture& architecture) { return {architecture.frame_pointer, 8}; }

/// Builds a rule out of a state just after a return, whose values are in terms of the frame at the search's start.
class ExitRuleBuilder {
 public:
  ExitRuleBuilder(const Architecture& architecture, const Path& path)
      : architecture_(architecture), state_(path.state), cfa_(state_.stack_pointer()) {
    // A function that pops a varying count of arguments still leaves its caller's frame pointer to go on from.
    const SymbolicState::Slot* link = origin_of(state_[architecture.return_address].symbol);
    if (!architecture.has_link_register()) {
      if (link != nullptr && !expression_of(cfa_, 0)) cfa_ = link->address + architecture.pushed_by_call;
      return;
    }
    if (!expression_of(cfa_, 0)) cfa_ = path.known_top;
    // One that returns by its frame record is walked by that, and needs no exact stack pointer from its callee.
    if (link != nullptr && link->address == record_link(architecture) && cfa_.symbol != architecture.frame_pointer)
      cfa_ = link->address + 8;
  }

  std::optional<Rule> build() const {
    const std::optional<Expression> cfa = expression_of(cfa_, 0);
    if (!cfa) return std::nullopt;
    Rule rule{.origin = Rule::Origin::kInstructions,
              .is_cfa_a_bound = architecture_.has_link_register() && cfa_ != state_.stack_pointer()};
    if (cfa->size() == 1) {
      rule.cfa_register = static_cast<Register>(cfa->front().first);
      rule.cfa_offset = static_cast<int32_t>(cfa->front().second);
    } else {
      rule.cfa_expression = *cfa;
    }
    for (Register reg = 0; reg < kRegisterCount; ++reg) {
      const bool is_return_address = reg == architecture_.return_address;
      if (!is_return_address && (architecture_.preserved_by_calls & bit(reg)) == 0) continue;
      if (state_[reg] == SymbolicValue{reg}) continue;
      rule.registers.push_back(restored(reg));
      if (is_return_address && rule.registers.back().kind == Kind::kUndefined) return std::nullopt;
    }
    return rule;
  }

 private:
  const SymbolicState::Slot* origin_of(uint32_t symbol) const {
    const auto& slots = state_.slots();
    const auto found = std::ranges::find_if(slots, [&](auto& s) { return !s.was_stored && s.value.symbol == symbol; });
    return found == slots.end() ? nullptr : &*found;
  }

  std::optional<Expression> expression_of(SymbolicValue value, int depth) const {
    const auto offset = static_cast<uint64_t>(int64_t{value.offset});
    if (value.symbol < kRegisterCount) return Expression{{DW_OP_bregx, value.symbol, offset}};
    const SymbolicState::Slot* slot = depth < 2 ? origin_of(value.symbol) : nullptr;
    std::optional<Expression> expression = slot == nullptr ? std::nullopt : expression_of(slot->address, depth + 1);
    if (expression) expression->insert(expression->end(), {{DW_OP_deref}, {DW_OP_plus_uconst, offset}});
    return expression;
  }

  RegisterRule restored(Register reg) const {
    if (const SymbolicState::Slot* slot = state_[reg].offset == 0 ? origin_of(state_[reg].symbol) : nullptr) {
      if (slot->address.symbol == cfa_.symbol)
        return {reg, Kind::kAtCfa, (slot->address + -int64_t{cfa_.offset}).offset};
      if (auto address = expression_of(slot->address, 1)) return {reg, Kind::kAtAddress, 0, std::move(*address)};
    }
    if (auto value = expression_of(state_[reg], 0)) return {reg, Kind::kValue, 0, std::move(*value)};
    return {.reg = reg};
  }

  const Architecture& architecture_;
  const SymbolicState& state_;
  SymbolicValue cfa_;
};

/// What a tail call amounts to for the frame that makes it.
Instruction as_return(const Architecture& architecture) {
  Instruction instruction{.flow = Flow::kReturn};
  if (architecture.pushed_by_call > 0) {
    const Register top = architecture.stack_pointer;
    instruction.add({Effect::Kind::kLoad, architecture.return_address, top, 0});
    instruction.add({Effect::Kind::kCopy, top, top, architecture.pushed_by_call});
  }
  return instruction;
}

class Search {
 public:
  Search(const Architecture& architecture, CodeReader code, const ExitSearch& search, uint32_t most_instructions)
      : architecture_(architecture), code_(code), search_(search), most_instructions_(most_instructions) {}

  std::optional<Rule> run() {
    if (search_.is_return_address && builds_frame_before(search_.pc))
      return leave({search_.pc, SymbolicState(architecture_)});
    Path& first = paths_.emplace_back(Path{search_.pc, SymbolicState(architecture_)});
    if (search_.is_return_address) {
      first.tops_at_calls.push_back(first.state.stack_pointer());
      first.state.apply({.clobbered = bit(architecture_.return_address)}, 0);
    }
    while (!paths_.empty()) {
      Path path = std::move(paths_.front());
      paths_.pop_front();
      if (std::optional<Rule> rule = follow(std::move(path))) return rule;
    }
    return std::nullopt;
  }

 private:
  /// Only an epilogue takes the link register back off the stack, so a jump after that is a tail call.
  bool has_reloaded_link(const SymbolicState& state) const {
    const SymbolicValue top = state.stack_pointer();
    const auto is_source = [&](const SymbolicState::Slot& slot) {
      const bool is_popped = slot.address.symbol == top.symbol && slot.address.offset < top.offset;
      return !slot.was_stored && slot.value == state[architecture_.return_address] &&
             (is_popped || slot.address == record_link(architecture_));
    };
    return architecture_.has_link_register() && std::ranges::any_of(state.slots(), is_source);
  }

  /// Whether `instruction`, at `address`, pushes the frame pointer to start a frame record.
  bool starts_record(const Instruction& instruction, uint64_t address) const {
    const Register base = architecture_.frame_pointer;
    const Register top = architecture_.stack_pointer;
    if (architecture_.has_link_register() || !instruction.has(Effect::Kind::kStore, base, top)) return false;
    const auto next = architecture_.decode(code_(address + instruction.length), address + instruction.length);
    return instruction.added_to(top) < 0 && next && next->has(Effect::Kind::kCopy, base, top);
  }

  // V8's baseline functions open with a call to code that takes its own return address off the stack, and builds their
  // frame for them. Until it returns, they have none.
  bool builds_callers_frame(uint64_t callee) const {
    if (!search_.is_generated || !search_.may_pass_calls || architecture_.has_link_register() || callee == 0)
      return false;
    const ExitSearch inside{.pc = callee, .may_pass_calls = false, .is_generated = true};
    const std::optional<Rule> rule = Search(architecture_, code_, inside, kMostInPrologue).run();
    return rule && rule->cfa_register == architecture_.stack_pointer && rule->cfa_expression.empty() &&
           rule->cfa_offset == 2 * architecture_.pushed_by_call &&
           std::ranges::count(rule->registers, RegisterRule{architecture_.return_address, Kind::kAtCfa, -8}) > 0;
  }

  bool builds_frame_before(uint64_t return_address) const {
    const Bytes before = slice(search_.is_generated ? code_(return_address - kLongestCall) : Bytes{}, 0, kLongestCall);
    return before.size() == kLongestCall &&
           builds_callers_frame(architecture_.call_ending(before, return_address).value_or(0));
  }

  /// The rule for a path that has come to a function's first instruction, or to its last.
  std::optional<Rule> leave(Path path) const {
    path.state.apply(as_return(architecture_), kMostInstructions + 1);
    return ExitRuleBuilder(architecture_, path).build();
  }

  /// Likewise for one that has come to code in a file. A runtime's interpreter lends its frame to the code it
  /// generates.
  std::optional<Rule> leave_by(const Rule& stated, Path path) const {
    const Register top = architecture_.stack_pointer;
    uint32_t place = kMostInstructions;
    const auto apply = [&](const Effect& effect) {
      Instruction instruction;
      instruction.add(effect);
      path.state.apply(instruction, ++place);
    };
    apply({Effect::Kind::kCopy, top, stated.cfa_register, 0});
    for (const RegisterRule& saved : stated.registers) {
      if (saved.kind == Kind::kAtCfa) apply({Effect::Kind::kLoad, saved.reg, top, stated.cfa_offset + saved.offset});
    }
    apply({Effect::Kind::kCopy, top, top, stated.cfa_offset});
    return ExitRuleBuilder(architecture_, path).build();
  }

  bool is_tail_call(const Instruction& instruction, const Path& path) const {
    if (instruction.flow != Flow::kComputedJump) return instruction.flow == Flow::kStubJump;
    return has_reloaded_link(path.state) ||
           (search_.takes_jumps_for_calls &&
            (search_.may_be_handler || !architecture_.is_table_jump(code_(path.address - kLongestCall), kLongestCall)));
  }

  /// Whether the function's frame is gone, or not yet there, when it comes to `instruction`.
  bool is_at_edge(const Instruction& instruction, const Path& path) const {
    constexpr size_t kLongestOpening = 8;
    const bool is_opening =
        instruction.flow == Flow::kCall && !search_.is_return_address && seen_.size() <= kLongestOpening;
    return is_tail_call(instruction, path) || (search_.is_generated && starts_record(instruction, path.address)) ||
           (is_opening && builds_callers_frame(instruction.target));
  }

  /// Up to a return or a call. Other ways are queued: branches first, and what comes after a call last.
  std::optional<Rule> follow(Path path) {
    while (seen_.size() < most_instructions_ && seen_.insert(path.address).second) {
      if (const Rule* stated = search_.stated_at ? search_.stated_at(path.address) : nullptr)
        return leave_by(*stated, std::move(path));
      const std::optional<Instruction> instruction = architecture_.decode(code_(path.address), path.address);
      if (!instruction || instruction->flow == Flow::kStop) break;
      const SymbolicValue top = path.state.stack_pointer();
      const bool is_edge = is_at_edge(*instruction, path);
      // Under the ABI a function never calls with only its return address on the stack, so a path that seems to has
      // run on past a call that never returns, into the next function. A link register shows that by itself.
      if ((is_edge || (instruction->flow == Flow::kReturn && !search_.is_generated)) &&
          !architecture_.has_link_register() && std::ranges::count(path.tops_at_calls, top) > 0)
        break;
      if (is_edge) return leave(std::move(path));
      if (instruction->flow == Flow::kComputedJump) break;
      path.state.apply(*instruction, static_cast<uint32_t>(seen_.size()));
      if (path.state.stack_pointer().symbol < kRegisterCount) path.known_top = path.state.stack_pointer();
      if (instruction->flow == Flow::kReturn) return ExitRuleBuilder(architecture_, path).build();
      path.address = instruction->flow == Flow::kJump ? instruction->target : path.address + instruction->length;
      if (instruction->flow == Flow::kBranch) paths_.emplace_front(path).address = instruction->target;
      if (instruction->flow != Flow::kCall) continue;
      path.tops_at_calls.push_back(top);
      if (search_.may_pass_calls) paths_.push_back(std::move(path));
      break;
    }
    return std::nullopt;
  }

  const Architecture& architecture_;
  CodeReader code_;
  const ExitSearch& search_;
  uint32_t most_instructions_;
  std::deque<Path> paths_;
  absl::flat_hash_set<uint64_t> seen_;
};

}  // namespace

std::optional<Rule> rule_from_exit(const Architecture& architecture, CodeReader code, const ExitSearch& search) {
  if (search.is_return_address && !search.may_pass_calls) return std::nullopt;
  return Search(architecture, code, search, kMostInstructions).run();
}

}  // namespace prof
