#include "core/unwind/analysis/link_register.h"

#include "core/unwind/analysis/code_explorer.h"
#include "core/unwind/analysis/frame_evidence.h"

namespace prof {

// A call proves nothing: a function with no frame may call one that never returns.
LinkUse link_use_ahead(const Architecture& architecture, CodeReader code, uint64_t pc) {
  const Register link = architecture.return_address;
  const Register top = architecture.stack_pointer;
  LinkUse use = LinkUse::kUnknown;
  explore(architecture, code, pc, [&](uint64_t /*address*/, const Instruction& instruction) {
    const bool builds_frame = instruction.has(Effect::Kind::kStore, link, top) ||
                              instruction.has(Effect::Kind::kCopy, architecture.frame_pointer, top);
    if (use == LinkUse::kUnknown && builds_frame) use = LinkUse::kReturnAddress;
    if (use == LinkUse::kUnknown && instruction.has(Effect::Kind::kLoad, link, top)) use = LinkUse::kStale;
    return use == LinkUse::kUnknown && !instruction.writes(link);
  });
  return use;
}

LinkUse link_use_behind(const Architecture& architecture, CodeReader code, uint64_t pc, uint64_t link) {
  bool is_reached = false;
  const Reach reach = explore(architecture, code, link, [&](uint64_t address, const Instruction& instruction) {
    is_reached |= pc - address < instruction.length;
    // Past the next call or epilogue, the register would hold something else.
    return !is_reached && !instruction.writes(architecture.return_address);
  });
  if (is_reached) return LinkUse::kStale;
  return reach == Reach::kEverything ? LinkUse::kReturnAddress : LinkUse::kUnknown;
}

std::optional<Rule> rule_from_prologue(const Architecture& architecture, CodeReader code, uint64_t return_address) {
  if (!architecture.has_link_register() || !has_prologue_before(architecture, code, return_address))
    return std::nullopt;
  Rule rule = frame_record_rule(architecture);
  rule.origin = Rule::Origin::kInstructions;
  return rule;
}

}  // namespace prof
