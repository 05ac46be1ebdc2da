#include "core/unwind/analysis/frame_evidence.h"

#include "core/unwind/analysis/code_explorer.h"

namespace prof {
namespace {

/// A path that meets this has run on past a call that never returns, into the next function.
bool saves_callers_link(const Architecture& architecture, const Instruction& instruction) {
  const Register link = architecture.has_link_register() ? architecture.return_address : architecture.frame_pointer;
  return instruction.has(Effect::Kind::kStore, link, architecture.stack_pointer);
}

bool reaches_under_frame_pointer(const Architecture& architecture, const Instruction& instruction) {
  return std::ranges::any_of(instruction.each_effect(), [&](const Effect& effect) {
    const bool is_access = effect.kind == Effect::Kind::kLoad || effect.kind == Effect::Kind::kStore;
    return effect.base == architecture.frame_pointer &&
           (is_access ? effect.offset < 0
                      : effect.kind == Effect::Kind::kCopy && effect.reg == architecture.stack_pointer);
  });
}

/// The nearest instruction before `end`, and not before `first`, that completes a frame record.
std::optional<uint64_t> prologue_before(const Architecture& architecture, CodeReader code, uint64_t first,
                                        uint64_t end) {
  constexpr uint64_t kStep = 24;  // With a word on either side, any reader gives this much at once.
  constexpr uint64_t kWord = 4;
  const uint64_t stride = architecture.has_link_register() ? kWord : 1;
  for (; end > first && end > kStep + kWord; end -= kStep) {
    const uint64_t start = end - kStep - kWord;
    uint64_t skipped = 0;
    Bytes bytes = code(start);
    // The function may be the first in its mapping.
    while (bytes.empty() && (skipped += stride) < kStep + kWord) bytes = code(start + skipped);
    if (bytes.empty()) break;
    for (uint64_t address = end - stride; address >= std::max(end - kStep, start + skipped); address -= stride) {
      if (architecture.completes_record(bytes, address - start - skipped)) return address;
    }
  }
  return std::nullopt;
}

/// Whether a prologue that makes a frame record lies shortly before `pc`, and leads to it with that record in force.
bool has_prologue_before(const Architecture& architecture, CodeReader code, uint64_t pc) {
  constexpr uint64_t kLongestWayBack = 16 << 10;
  constexpr int kMostPrologues = 4;  // Each branch of a function may have its own.
  bool is_reached = false;
  std::optional<uint64_t> prologue = pc;
  for (int tried = 0; !is_reached && tried < kMostPrologues; ++tried) {
    prologue = prologue_before(architecture, code, pc - std::min(pc, kLongestWayBack), *prologue);
    const auto found = prologue ? architecture.decode(code(*prologue), *prologue) : std::nullopt;
    if (!found) break;
    is_reached = *prologue + found->length == pc;
    explore(architecture, code, *prologue + found->length, [&](uint64_t address, const Instruction& next) {
      const bool goes_on = !next.writes(architecture.frame_pointer) && !saves_callers_link(architecture, next);
      is_reached |= address == pc || (goes_on && next.goes_on() && address + next.length == pc);
      return !is_reached && goes_on;
    });
  }
  return is_reached;
}

}  // namespace

std::optional<Rule> rule_from_prologue(const Architecture& architecture, CodeReader code, uint64_t return_address) {
  if (!architecture.has_link_register() || !has_prologue_before(architecture, code, return_address))
    return std::nullopt;
  Rule rule = frame_record_rule(architecture);
  rule.origin = Rule::Origin::kInstructions;
  return rule;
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
