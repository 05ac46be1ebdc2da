#include "core/unwind/link_policy.h"

#include "core/unwind/analysis/code_explorer.h"
#include "core/unwind/rules/file_rules.h"

namespace prof {
namespace {

/// From the code that follows `pc` alone. A call proves nothing: a function with no frame may call one that never
/// returns.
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

/// From whether the code at `link`, which follows a call, leads to `pc` without a call or a return.
LinkUse link_use_behind(const Architecture& architecture, CodeReader code, uint64_t pc, uint64_t link) {
  bool is_reached = false;
  const bool saw_all = explore(architecture, code, link, [&](uint64_t address, const Instruction& instruction) {
    is_reached |= pc - address < instruction.length;
    // Past the next call or epilogue, the register would hold something else.
    return !is_reached && !instruction.writes(architecture.return_address);
  });
  if (is_reached) return LinkUse::kStale;
  return saw_all ? LinkUse::kReturnAddress : LinkUse::kUnknown;
}

}  // namespace

LinkUse LinkPolicy::link_use(const WalkTarget& target, const Cursor& cursor, ProcessAddress link) {
  const uint64_t pc = cursor.pc().value;
  const auto [ahead, behind] = link_uses_.get({target.image, pc, link.value}, [&] {
    AnonymousRules::Window window{};
    const auto code = [&](uint64_t address) { return code_.code_at(target, address, window); };
    const LinkUse use = link_use_ahead(code_.architecture(), code, pc);
    // Once a function has saved the register, it may use it as any other.
    if (use != LinkUse::kUnknown || !code_.follows_call(target, link)) return std::pair(use, LinkUse::kStale);
    return std::pair(use, link_use_behind(code_.architecture(), code, pc, link.value));
  });
  if (ahead != LinkUse::kUnknown) return ahead;
  const bool is_saved = cursor.code_address_at(cursor.fp().value_or(0) + 8) == link;
  return is_saved ? LinkUse::kStale : behind;
}

// The frame pointer of a function that has no frame is its caller's, and nothing on the stack shows that. To follow it
// would skip the caller; and to take a stale link register for a return address would double the function.
const Rule* LinkPolicy::rule_by_link_register(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames) {
  const std::optional<ProcessAddress> link = cursor.link_register(frames);
  switch (link ? link_use(target, cursor, *link) : LinkUse::kUnknown) {
    case LinkUse::kReturnAddress: return code_.rule_set().intern(frameless_rule(code_.architecture()));
    case LinkUse::kStale: return frames.back().rule;
    case LinkUse::kUnknown: break;
  }
  return code_.rule_set().none();
}

// A frame record may lie anywhere in its frame, so a step along one has left the stack pointer in doubt. The caller's
// rule says where in its own frame the frame pointer is saved, and if that is where the frame pointer points, the rule
// can start from there.
const Rule* LinkPolicy::rule_without_stack_pointer(const WalkTarget& target, const Cursor& cursor, const Frame& frame) {
  const Rule& stated = *frame.rule;
  if (stated.kind == Rule::Kind::kGeneral && stated.cfa_register == code_.architecture().stack_pointer)
    return code_.rule_set().none();
  if (stated.kind != Rule::Kind::kFromStackPointer) return &stated;
  FileRules* file = code_.file_rules(frame.mapping);
  const ElfAddress pc = frame.elf_pc();
  const int32_t height = stated.cfa_offset + stated.fp_offset;
  const uint64_t lowest_record = plus(cursor.sp(), height);
  if (stated.fp_offset != 0 && stated.return_offset == stated.fp_offset + 8 && cursor.fp() >= lowest_record &&
      (cursor.fp() == lowest_record || (file != nullptr && file->frame_pointer_height(pc, true) == height) ||
       records_.has_frame_record(target, cursor))) {
    Rule rule = stated;
    rule.kind = Rule::Kind::kGeneral;
    rule.cfa_register = code_.architecture().frame_pointer;
    rule.cfa_offset = -stated.fp_offset;
    return code_.rule_set().intern(std::move(rule));
  }
  // The stack pointer was right after all, if that leads to a direct call of this very function.
  const ProcessAddress caller = cursor.code_address_at(stated.return_slot(cursor.sp()));
  const std::optional<ElfRange> function = file == nullptr ? std::nullopt : file->function_at(pc - 1);
  const bool is_confirmed = function && frame.mapping->range.contains(caller) &&
                            file->call_before(frame.mapping->to_elf(caller)) == function->start.value;
  return is_confirmed ? &stated : code_.rule_set().none();
}

LinkPolicy::Choice LinkPolicy::without_link_register(const WalkTarget& target, Cursor& cursor, const Frame& leaf) {
  const Rule& stated = *leaf.rule;
  if (code_.file_rules(leaf.mapping) == nullptr || stated.cfa_register != code_.architecture().stack_pointer ||
      stated.is_cfa_a_bound)
    return {&stated};
  const std::optional<LostLink::Caller> caller =
      lost_link_.caller_of(target, cursor, leaf, plus(leaf.sp, stated.cfa_offset));
  if (!caller) return {&stated};
  cursor.assume_link_register(caller->pc);
  if (caller->is_return_address) return {&stated};
  Rule rule = stated;
  rule.interrupts = true;
  return {code_.rule_set().intern(std::move(rule)), caller->rule};
}

LinkPolicy::Choice LinkPolicy::choose(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames) {
  const Frame& frame = frames.back();
  if (!frame.is_return_address && frame.rule->origin == Rule::Origin::kFramePointer)
    return {rule_by_link_register(target, cursor, frames)};
  if (frames.size() == 1 && frame.rule->kind == Rule::Kind::kGeneral &&
      frame.rule->find(code_.architecture().return_address) == nullptr && !cursor.link_register(frames))
    return without_link_register(target, cursor, frame);
  const bool is_sp_in_doubt = frames.size() > 1 && frames[frames.size() - 2].rule->is_cfa_a_bound;
  return {is_sp_in_doubt ? rule_without_stack_pointer(target, cursor, frame) : frame.rule};
}

}  // namespace prof
