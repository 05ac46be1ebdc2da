#include "core/unwind/frame_evidence.h"

#include "core/unwind/code_explorer.h"

namespace prof {
namespace {

using Kind = Effect::Kind;

/// A path that meets this has run on past a call that never returns, into the next function.
bool saves_callers_link(const Architecture& architecture, const Instruction& instruction) {
  const Register link = architecture.has_link_register() ? architecture.return_address : architecture.frame_pointer;
  return instruction.has(Kind::kStore, link, architecture.stack_pointer);
}

bool reaches_under_frame_pointer(const Architecture& architecture, const Instruction& instruction) {
  return std::ranges::any_of(instruction.each_effect(), [&](const Effect& effect) {
    const bool is_access = effect.kind == Kind::kLoad || effect.kind == Kind::kStore;
    return effect.base == architecture.frame_pointer &&
           (is_access ? effect.offset < 0 : effect.kind == Kind::kCopy && effect.reg == architecture.stack_pointer);
  });
}

/// Where the return address is on the stack, the frame pointer must have been pushed at the function's very start.
bool is_prologue(const Architecture& architecture, CodeReader code, uint64_t address, const Instruction& instruction) {
  if (!instruction.has(Kind::kCopy, architecture.frame_pointer, architecture.stack_pointer)) return false;
  if (architecture.has_link_register()) return true;
  const auto push = architecture.decode(code(address - 1), address - 1);
  return push && push->length == 1 && saves_callers_link(architecture, *push) && instruction.effects[0].offset == 0;
}

}  // namespace

bool has_prologue_before(const Architecture& architecture, CodeReader code, uint64_t pc) {
  constexpr uint64_t kLongestWayBack = 16 << 10;
  constexpr int kMostPrologues = 4;  // Each branch of a function may have its own.
  const uint64_t stride = architecture.has_link_register() ? 4 : 1;
  bool is_reached = false;
  int tried = 0;
  for (uint64_t back = stride; back < kLongestWayBack && !is_reached && tried < kMostPrologues; back += stride) {
    const auto found = architecture.decode(code(pc - back), pc - back);
    if (!found || !is_prologue(architecture, code, pc - back, *found)) continue;
    ++tried;
    is_reached = found->length == back;
    explore(architecture, code, pc - back + found->length, [&](uint64_t address, const Instruction& next) {
      const bool goes_on = !next.writes(architecture.frame_pointer) && !saves_callers_link(architecture, next);
      is_reached |= address == pc || (goes_on && next.goes_on() && address + next.length == pc);
      return !is_reached && goes_on;
    });
  }
  return is_reached;
}

FrameEvidence examine_frame(const Architecture& architecture, CodeReader code, ExitSearch search, RuleSet& rules) {
  FrameEvidence evidence{.is_readable = !code(search.pc).empty()};
  if (!evidence.is_readable) return evidence;
  explore(architecture, code, search.pc, [&](uint64_t /*address*/, const Instruction& instruction) {
    evidence.uses_frame_pointer |= reaches_under_frame_pointer(architecture, instruction);
    evidence.has_computed_jump |= instruction.flow == Instruction::Flow::kComputedJump;
    return !instruction.writes(architecture.frame_pointer);
  });
  if (search.is_generated && !architecture.has_link_register()) {
    search.takes_jumps_for_calls = true;
    if (std::optional<Rule> rule = rule_from_exit(architecture, code, search))
      evidence.at_jump = rules.intern(std::move(*rule));
  }
  evidence.has_prologue = has_prologue_before(architecture, code, search.pc);
  return evidence;
}

}  // namespace prof
