#include "core/unwind/exit_analysis.h"

#include <absl/container/flat_hash_set.h>
#include <dwarf.h>

#include <deque>

#include "core/unwind/symbolic_state.h"

namespace prof {
namespace {

using Flow = Instruction::Flow;
using Kind = RegisterRule::Kind;

constexpr uint32_t kMostInstructions = 4000;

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
class RuleBuilder {
 public:
  RuleBuilder(const Architecture& architecture, const Path& path)
      : architecture_(architecture), state_(path.state), cfa_(state_.stack_pointer()) {
    // A function that pops a varying count of arguments still leaves its caller's frame pointer to go on from.
    if (!architecture.has_link_register()) return;
    if (!expression_of(cfa_, 0)) cfa_ = path.known_top;
    // One that returns by its frame record is walked by that, and needs no exact stack pointer from its callee.
    const SymbolicState::Slot* link = origin_of(state_[architecture.return_address].symbol);
    if (link != nullptr && link->address == record_link(architecture) && cfa_.symbol != architecture.frame_pointer)
      cfa_ = link->address + 8;
  }

  std::optional<Rule> build() const {
    const std::optional<Expression> cfa = expression_of(cfa_, 0);
    if (!cfa) return std::nullopt;
    Rule rule{.origin = Rule::Origin::kInstructions, .is_cfa_a_bound = cfa_ != state_.stack_pointer()};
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
  Search(const Architecture& architecture, CodeReader code, const ExitSearch& search)
      : architecture_(architecture), code_(code), search_(search) {}

  std::optional<Rule> run() {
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

  /// Up to a return or a call. Other ways are queued: branches first, and what comes after a call last.
  std::optional<Rule> follow(Path path) {
    while (seen_.size() < kMostInstructions && seen_.insert(path.address).second) {
      std::optional<Instruction> instruction = architecture_.decode(code_(path.address), path.address);
      if (!instruction || instruction->flow == Flow::kStop) break;
      if (instruction->flow == Flow::kComputedJump && !has_reloaded_link(path.state)) break;
      if (instruction->flow == Flow::kStubJump || instruction->flow == Flow::kComputedJump)
        instruction = as_return(architecture_);
      const SymbolicValue top = path.state.stack_pointer();
      path.state.apply(*instruction, static_cast<uint32_t>(seen_.size()));
      if (path.state.stack_pointer().symbol < kRegisterCount) path.known_top = path.state.stack_pointer();
      if (instruction->flow == Flow::kReturn) {
        // Under the ABI a function never calls with only its return address on the stack, so a path that seems to has
        // run on past a call that never returns, into the next function. A link register shows that by itself.
        if (search_.keeps_to_abi && !architecture_.has_link_register() &&
            std::ranges::count(path.tops_at_calls, top) > 0)
          break;
        return RuleBuilder(architecture_, path).build();
      }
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
  std::deque<Path> paths_;
  absl::flat_hash_set<uint64_t> seen_;
};

}  // namespace

std::optional<Rule> rule_from_exit(const Architecture& architecture, CodeReader code, const ExitSearch& search) {
  if (search.is_return_address && !search.may_pass_calls) return std::nullopt;
  return Search(architecture, code, search).run();
}

}  // namespace prof
