#include "core/unwind/analysis/entry_analysis.h"

#include <dwarf.h>

#include <utility>

namespace prof {
namespace {

using Flow = Instruction::Flow;
using Kind = RegisterRule::Kind;

constexpr size_t kMostNodes = 100'000;
constexpr int64_t kMostSteps = 2'000'000;

/// A prologue that finds no return address to save has been reached from a call that never returns.
bool starts_next_function(const Architecture& architecture, const Instruction& instruction,
                          const SymbolicState& state) {
  const Register link = architecture.return_address;
  const auto saves = [&](Register reg) {
    return instruction.has(Effect::Kind::kStore, reg, architecture.stack_pointer);
  };
  return saves(link) && state[link] != SymbolicValue{link} &&
         (saves(architecture.frame_pointer) || instruction.added_to(architecture.stack_pointer) < 0);
}

/// Whether `after` has lost track of the frame or of the caller's frame pointer, which no real path can make it do.
bool has_lost_frame(const Architecture& architecture, const SymbolicState& before, const SymbolicState& after) {
  const Register frame_pointer = architecture.frame_pointer;
  const auto finds_frame = [&](const SymbolicState& state) {
    return state.stack_pointer().symbol == architecture.stack_pointer ||
           state[frame_pointer].symbol == architecture.stack_pointer;
  };
  const auto keeps_callers = [&](const SymbolicState& state) {
    return state[frame_pointer] == SymbolicValue{frame_pointer} ||
           std::ranges::count(state.slots(), SymbolicValue{frame_pointer}, &SymbolicState::Slot::value) > 0;
  };
  return (finds_frame(before) && !finds_frame(after)) || (keeps_callers(before) && !keeps_callers(after));
}

/// A stub that adapts its arguments moves them, and its return address with them, before its tail call. Where that path
/// joins the one that moves nothing, the stack pointer is unknown, but the return address is again on top.
bool has_adapted_arguments(const Architecture& architecture, const SymbolicState& state) {
  const Register frame_pointer = architecture.frame_pointer;
  return state.stack_pointer().is_merged() && state[frame_pointer] == SymbolicValue{frame_pointer};
}

/// Builds a rule out of where a state keeps the values that the function was entered with.
class EntryRuleBuilder {
 public:
  EntryRuleBuilder(const Architecture& architecture, const SymbolicState& state)
      : architecture_(architecture), state_(state), cfa_{architecture.stack_pointer, architecture.pushed_by_call} {}

  std::optional<Rule> build() const {
    Rule rule{.origin = Rule::Origin::kInstructions};
    for (Register reg = 0; reg < kRegisterCount; ++reg) {
      if (reg != architecture_.return_address && (architecture_.preserved_by_calls & bit(reg)) == 0) continue;
      if (state_[reg] != SymbolicValue{reg} || reg == architecture_.program_counter)
        rule.registers.push_back(saved(reg));
    }
    const auto is_lost = [&](Register reg) {
      return rule.find(reg) != nullptr && rule.find(reg)->kind == Kind::kUndefined;
    };
    // The ABI's mark of a thread's first frame: the frame pointer is cleared without being saved.
    if (state_[architecture_.frame_pointer] == SymbolicValue{SymbolicValue::kZero} &&
        is_lost(architecture_.frame_pointer)) {
      return Rule{.kind = Rule::Kind::kOutermost};
    }
    if (is_lost(architecture_.return_address) || !find_cfa(rule)) return std::nullopt;
    return rule;
  }

 private:
  /// `value` as register + offset. The frame pointer comes first: it is right even if a callee pops its arguments.
  std::optional<Operation> in_register(SymbolicValue value) const {
    const auto via = [&](Register reg) {
      return Operation{DW_OP_bregx, reg, static_cast<uint64_t>(int64_t{value.offset} - state_[reg].offset)};
    };
    for (const Register reg : {architecture_.frame_pointer, architecture_.stack_pointer}) {
      if (state_[reg].symbol == value.symbol) return via(reg);
    }
    for (Register reg = 0; reg < kRegisterCount; ++reg) {
      if ((architecture_.general_registers & bit(reg)) != 0 && state_[reg].symbol == value.symbol) return via(reg);
    }
    return std::nullopt;
  }

  bool find_cfa(Rule& rule) const {
    if (const std::optional<Operation> sum = in_register(cfa_)) {
      rule.cfa_register = static_cast<Register>(sum->first);
      rule.cfa_offset = static_cast<int32_t>(sum->second);
      return true;
    }
    for (const SymbolicState::Slot& slot : state_.slots()) {
      const auto address = slot.value.symbol == cfa_.symbol ? in_register(slot.address) : std::nullopt;
      if (!address) continue;
      const auto rest = static_cast<uint64_t>(int64_t{cfa_.offset} - slot.value.offset);
      rule.cfa_expression = {*address, {DW_OP_deref}, {DW_OP_plus_uconst, rest}};
      return true;
    }
    return false;
  }

  RegisterRule saved(Register reg) const {
    for (const SymbolicState::Slot& slot : state_.slots()) {
      if (slot.value != SymbolicValue{reg}) continue;
      if (slot.address.symbol == cfa_.symbol) return {reg, Kind::kAtCfa, (slot.address + -cfa_.offset).offset};
      if (const auto address = in_register(slot.address)) return {reg, Kind::kAtAddress, 0, {*address}};
    }
    if (const auto copy = in_register({reg})) return {reg, Kind::kValue, 0, {*copy}};
    return {.reg = reg};
  }

  const Architecture& architecture_;
  const SymbolicState& state_;
  SymbolicValue cfa_;
};

}  // namespace

EntryAnalysis::EntryAnalysis(const Architecture& architecture, CodeReader code, ElfRange function, bool is_bounded)
    : architecture_(architecture), function_(function), budget_(kMostSteps) {
  SymbolicState entry(architecture);
  if (architecture.pushed_by_call > 0) entry.store(entry.stack_pointer(), {architecture.return_address});
  decode_from(code, function.start.value);
  propagate({function.start.value, entry});
  if (!is_bounded || computed_jumps_.empty()) return;
  // What looks like a case may be dead code, and must not spoil what is known without it.
  std::map<uint64_t, SymbolicState> certain = blocks_;
  follow_switch_cases(code);
  const auto is_spoilt = [&](const auto& block) {
    return has_lost_frame(architecture, block.second, blocks_.at(block.first));
  };
  if (std::ranges::any_of(certain, is_spoilt)) blocks_ = std::move(certain);
}

void EntryAnalysis::decode_from(CodeReader code, uint64_t start) {
  for (std::vector<uint64_t> targets{start}; !targets.empty();) {
    const uint64_t target = targets.back();
    targets.pop_back();
    for (uint64_t address = target; function_.contains({address}) && !nodes_.contains(address);) {
      if (nodes_.size() == kMostNodes) budget_ = 0;
      const auto instruction = budget_ > 0 ? architecture_.decode(code(address), address) : std::nullopt;
      if (!instruction) break;
      nodes_[address] = {*instruction, static_cast<uint32_t>(nodes_.size())};
      if (instruction->flow == Flow::kBranch || instruction->flow == Flow::kJump)
        targets.push_back(instruction->target);
      if (!instruction->goes_on()) break;
      address += instruction->length;
    }
    if (const auto node = nodes_.find(target);
        node != nodes_.end() && !std::exchange(node->second.is_jump_target, true)) {
      new_targets_.push_back(target);
    }
  }
}

void EntryAnalysis::arrive(const Edge& edge) {
  const auto node = nodes_.find(edge.to);
  if (node == nodes_.end()) return;
  const auto [block, is_new] = blocks_.try_emplace(edge.to, edge.state);
  if (is_new || block->second.merge(edge.state, node->second.place)) pending_.push_back(edge.to);
}

void EntryAnalysis::propagate(Edge first) {
  doubtful_.push_back(std::move(first));
  while (budget_ > 0 && !(pending_.empty() && doubtful_.empty())) {
    if (!pending_.empty()) {
      const uint64_t start = pending_.back();
      pending_.pop_back();
      run_block(start);
      continue;
    }
    const Edge edge = std::move(doubtful_.back());
    doubtful_.pop_back();
    const auto known = blocks_.find(edge.to);
    const SymbolicValue top = edge.state.stack_pointer();
    const SymbolicValue expected = known == blocks_.end() ? top : known->second.stack_pointer();
    if (top.symbol != expected.symbol || top == expected) arrive(edge);
  }
}

void EntryAnalysis::run_block(uint64_t start) {
  SymbolicState state = blocks_.at(start);
  bool after_call = false;
  bool after_push = false;
  for (auto node = nodes_.find(start); node != nodes_.end() && --budget_ > 0;) {
    const Instruction& instruction = node->second.instruction;
    const Flow flow = instruction.flow;
    if (starts_next_function(architecture_, instruction, state)) return;
    state.apply(instruction, node->second.place);
    // Only code that is jumped to in the midst of a function takes down a frame that it did not build.
    contradicted_ |= state.stack_pointer().symbol == architecture_.frame_pointer;
    if (flow == Flow::kBranch || flow == Flow::kJump) arrive({instruction.target, state});
    if (flow == Flow::kComputedJump) computed_jumps_.insert_or_assign(node->first, state);
    if (flow == Flow::kReturn && !after_push) check_return(state);  // Otherwise it is a jump.
    if (instruction.writes(architecture_.stack_pointer))
      after_push = !architecture_.has_link_register() && instruction.added_to(architecture_.stack_pointer) < 0;
    if (!instruction.goes_on()) return;
    after_push &= flow != Flow::kCall;
    after_call = flow == Flow::kCall || (after_call && flow == Flow::kPadding);
    node = nodes_.find(node->first + instruction.length);
    if (node != nodes_.end() && node->second.is_jump_target) {
      return after_call ? doubtful_.push_back({node->first, state}) : arrive({node->first, state});
    }
  }
}

void EntryAnalysis::check_return(const SymbolicState& after) {
  has_return_ = true;
  if (after.stack_pointer().symbol == architecture_.stack_pointer &&
      after[architecture_.return_address] != SymbolicValue{architecture_.return_address}) {
    contradicted_ = true;
  }
}

// Newly decoded code may jump into the middle of a block that has been run, whose state must then reach that place too.
void EntryAnalysis::rerun_split_blocks() {
  for (const uint64_t target : std::exchange(new_targets_, {})) {
    const auto after = blocks_.upper_bound(target);
    if (after != blocks_.begin() && std::prev(after)->first != target) pending_.push_back(std::prev(after)->first);
  }
}

// Jump tables are not read. If all the computed jumps that are not tail calls share one frame, then code that nothing
// else reaches runs in that frame. A wrong guess shows at the next return or merge.
void EntryAnalysis::follow_switch_cases(CodeReader code) {
  const SymbolicValue at_entry{architecture_.stack_pointer};
  const auto has_frame = [&](const auto& jump) {
    return jump.second.stack_pointer() != at_entry && !has_adapted_arguments(architecture_, jump.second);
  };
  const bool any_has_frame = std::ranges::any_of(computed_jumps_, has_frame);
  std::optional<SymbolicState> shared;
  for (const auto& jump : computed_jumps_) {
    if (any_has_frame && !has_frame(jump)) continue;
    if (!shared) shared = jump.second;
    shared->merge(jump.second, nodes_.at(jump.first).place);
  }
  // With no frame at the jumps, they may be tail calls, and the unreached code a landing pad that has one.
  const auto is_call = [](const auto& node) { return node.second.instruction.flow == Flow::kCall; };
  if (!shared || (!any_has_frame && std::ranges::any_of(nodes_, is_call))) return;
  for (uint64_t address = function_.start.value; address < function_.end.value && --budget_ > 0;) {
    const auto known = nodes_.find(address);
    const auto instruction =
        known != nodes_.end() ? known->second.instruction : architecture_.decode(code(address), address);
    if (!instruction) return;
    if (known == nodes_.end() && instruction->flow != Flow::kPadding && instruction->flow != Flow::kStop) {
      decode_from(code, address);
      rerun_split_blocks();
      propagate({address, *shared});
    }
    address += instruction->length;
  }
}

bool EntryAnalysis::reaches(ElfAddress pc) const {
  const auto after = nodes_.upper_bound(pc.value);
  return after != nodes_.begin() && pc.value - std::prev(after)->first < std::prev(after)->second.instruction.length;
}

std::optional<SymbolicState> EntryAnalysis::state_at(ElfAddress pc, bool is_return_address) const {
  const auto after = blocks_.upper_bound(is_return_address ? pc.value - 1 : pc.value);
  if (contradicted_ || budget_ <= 0 || after == blocks_.begin()) return std::nullopt;
  auto [address, state] = *std::prev(after);
  for (uint64_t next = address; next != pc.value;) {
    const auto node = nodes_.find(next);
    if (node == nodes_.end() || next > pc.value || !node->second.instruction.goes_on()) return std::nullopt;
    if (starts_next_function(architecture_, node->second.instruction, state)) return std::nullopt;
    state.apply(node->second.instruction, node->second.place);
    next += node->second.instruction.length;
  }
  return state;
}

std::optional<int32_t> EntryAnalysis::frame_pointer_height(ElfAddress pc, bool is_return_address) const {
  const std::optional<SymbolicState> state = state_at(pc, is_return_address);
  if (!state || (*state)[architecture_.frame_pointer].symbol != state->stack_pointer().symbol) return std::nullopt;
  return (*state)[architecture_.frame_pointer].offset - state->stack_pointer().offset;
}

std::optional<Rule> EntryAnalysis::rule_at(ElfAddress pc, bool is_return_address) const {
  const std::optional<SymbolicState> found = state_at(pc, is_return_address);
  if (!found) return std::nullopt;
  const SymbolicState& state = *found;
  const bool is_adaptor = !has_return_ && !is_return_address && has_adapted_arguments(architecture_, state);
  std::optional<Rule> rule = EntryRuleBuilder(architecture_, state).build();
  if (rule || !is_adaptor || architecture_.has_link_register()) return rule;
  return EntryRuleBuilder(architecture_, blocks_.begin()->second).build();
}

}  // namespace prof
