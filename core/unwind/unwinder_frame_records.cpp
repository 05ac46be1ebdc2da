// The part of the Unwinder for frames whose rule depends on more than their pc: those that no table or analysis
// explains, their callers, and those that lack a register.
#include "core/base/text.h"
#include "core/unwind/cursor.h"
#include "core/unwind/rules/file_rules.h"
#include "core/unwind/unwinder.h"

namespace prof {

namespace {

constexpr uint64_t kLongestScan = 64 << 10;
constexpr size_t kMostKept = 50'000;

bool is_in_reach(const Cursor& cursor) {
  const uint64_t record = cursor.fp().value_or(0);
  return record % sizeof(uint64_t) == 0 && record - cursor.sp() <= kLongestScan;
}

FrameConventions conventions_of(const WalkTarget& target) {
  return target.jit == nullptr ? FrameConventions{} : target.jit->conventions_of(target.image);
}

uint64_t return_slot(const Rule& rule, uint64_t stack_pointer) {
  return stack_pointer + static_cast<uint64_t>(int64_t{rule.cfa_offset} + rule.return_offset);
}

}  // namespace

Bytes Unwinder::code_at(const WalkTarget& target, uint64_t address, AnonymousRules::Window& window) {
  const Mapping* mapping = target.space.find({address});
  if (mapping != nullptr && mapping->elf() != nullptr) return mapping->elf()->bytes_at(mapping->to_elf({address}));
  return anonymous_rules(target).read({address}, window, target.memory, target.time);
}

bool Unwinder::follows_call(const WalkTarget& target, ProcessAddress address) {
  const Mapping* mapping = address.value == 0 ? nullptr : target.space.find(address - 1);
  if (mapping == nullptr) return false;
  const FileRules* file = rules_of(mapping);
  return file != nullptr ? file->call_before(mapping->to_elf(address)).has_value()
                         : anonymous_rules(target).may_follow_call(address, target.memory, target.time);
}

bool Unwinder::holds_return_address(const WalkTarget& target, const Cursor& cursor, uint64_t from, uint64_t to) {
  for (uint64_t slot = from; slot < to; slot += sizeof(uint64_t)) {
    if (follows_call(target, cursor.code_address_at(slot))) return true;
  }
  return false;
}

// If the function has not set up a frame, the frame pointer is some caller's, and the function's own return address
// lies between the stack pointer and it. So the absence of any return address there is proof.
bool Unwinder::has_frame_record(const WalkTarget& target, const Cursor& cursor) {
  return is_in_reach(cursor) && !holds_return_address(target, cursor, cursor.sp(), cursor.fp().value_or(0));
}

const FrameEvidence& Unwinder::evidence_for(const WalkTarget& target, const Frame& frame) {
  if (evidence_.size() > kMostKept) evidence_.clear();
  AnonymousRules::Window window{};
  const auto code = [&](uint64_t address) { return code_at(target, address, window); };
  const uint64_t content =
      absl::HashOf(as_text(slice(code(frame.pc.value), 0, window.size())), frame.is_return_address);
  const auto [known, is_new] = evidence_.try_emplace({target.image, frame.pc.value, content});
  if (!is_new) return known->second;
  const auto stated_at = [&](uint64_t address) -> const Rule* {
    const Mapping* mapping = target.space.find({address});
    FileRules* file = rules_of(mapping);
    const Rule* rule = file == nullptr ? nullptr : file->site(mapping->to_elf({address}), false).rule;
    return rule != nullptr && rule->origin == Rule::Origin::kTable && rule->return_offset != 0 ? rule : nullptr;
  };
  const ExitSearch search{.pc = frame.pc.value,
                          .is_return_address = frame.is_return_address,
                          .is_generated = frame.is_generated(),
                          .stated_at = stated_at};
  return known->second = examine_frame(architecture_, code, search, rules_);
}

// LuaJIT's traces run in the frame of its interpreter, which they may make longer. The interpreter's CFI describes
// that frame at all of its addresses, even the ones that are called, and so gives away a call that has led to it.
const Rule* Unwinder::rule_in_borrowed_frame(const WalkTarget& target, const Cursor& cursor) {
  constexpr int32_t kLongestFrame = 1280;
  for (int32_t size = 8; size <= kLongestFrame; size += 8) {
    const ProcessAddress word = cursor.code_address_at(cursor.sp() + static_cast<uint64_t>(size - 8));
    const Mapping* mapping = target.space.find(word);
    FileRules* file = rules_of(mapping);
    const uint64_t callee = file == nullptr ? 0 : file->call_before(mapping->to_elf(word)).value_or(0);
    if (callee == 0 || file->stub_slot({callee})) continue;
    Rule rule = *file->site({callee}, false).rule;
    if (rule.kind != Rule::Kind::kFromStackPointer || rule.origin != Rule::Origin::kTable ||
        is_entry_rule(architecture_, rule) || rule.cfa_offset > size) {
      continue;
    }
    rule.kind = Rule::Kind::kGeneral;
    rule.origin = Rule::Origin::kInstructions;
    rule.cfa_offset = size;
    return rules_.intern(std::move(rule));
  }
  return nullptr;
}

// A return address under the frame pointer is this frame's own only if it has no record. Otherwise it is left over from
// an earlier call, in a slot that has not been written since.
const Rule* Unwinder::rule_by_evidence(const WalkTarget& target, const Cursor& cursor, const Frame& frame) {
  const FrameEvidence evidence = evidence_for(target, frame);
  const bool may_have_record = is_in_reach(cursor);
  if (may_have_record && evidence.has_prologue) return frame.rule;
  if (const Rule* jump = evidence.at_jump; jump != nullptr && jump->return_offset != 0) {
    const uint64_t base = jump->kind == Rule::Kind::kFromStackPointer ? cursor.sp() : cursor.fp().value_or(0);
    if (follows_call(target, cursor.code_address_at(return_slot(*jump, base))))
      return may_have_record && evidence.uses_frame_pointer && is_entry_rule(architecture_, *jump) ? nullptr : jump;
  }
  const bool is_guaranteed = frame.is_generated() && conventions_of(target).keeps_frame_records;
  if (may_have_record && (is_guaranteed || evidence.uses_frame_pointer)) {
    // Code with no frame soon jumps or returns, and has little but its return address on the stack.
    const bool may_be_stub = !evidence.is_readable || (!frame.is_return_address && evidence.has_computed_jump);
    const uint64_t top = std::min(cursor.sp() + (frame.is_return_address ? 8 : 16), cursor.fp().value_or(0));
    return may_be_stub && holds_return_address(target, cursor, cursor.sp(), top) ? nullptr : frame.rule;
  }
  return frame.is_generated() ? rule_in_borrowed_frame(target, cursor) : nullptr;
}

const Rule* Unwinder::rule_after_interpreter(const WalkTarget& target, const Cursor& cursor,
                                             std::span<const Frame> frames) {
  constexpr uint64_t kMostArguments = 4 << 10;
  constexpr uint64_t kRecordAndSlot = 24;
  const Rule& stated = *frames.back().rule;
  const Frame& callee = frames[frames.size() - 2];
  if (stated.kind != Rule::Kind::kFromStackPointer || !callee.is_generated() || callee.rule->is_cfa_a_bound ||
      callee.rule->kind != Rule::Kind::kFromFramePointer || !conventions_of(target).saves_callers_stack_pointer) {
    return &stated;
  }
  // The callee may be a stub, with anything in that slot. Its caller's frame pointer or return address tells.
  const uint64_t own = cursor.code_address_at(cursor.sp() - kRecordAndSlot).value;
  if (cursor.fp() == return_slot(stated, cursor.sp()) - 8 || own - cursor.sp() > kMostArguments || own % 16 != 0 ||
      !follows_call(target, cursor.code_address_at(return_slot(stated, own)))) {
    return &stated;
  }
  Rule rule = stated;
  rule.kind = Rule::Kind::kGeneral;
  rule.cfa_offset += static_cast<int32_t>(own - cursor.sp());
  return rules_.intern(std::move(rule));
}

LinkUse Unwinder::link_use(const WalkTarget& target, const Cursor& cursor, ProcessAddress link) {
  if (link_uses_.size() > kMostKept) link_uses_.clear();
  AnonymousRules::Window window{};
  const auto code = [&](uint64_t address) { return code_at(target, address, window); };
  const uint64_t pc = cursor.pc().value;
  const auto [known, is_new] = link_uses_.try_emplace({target.image, pc, link.value});
  auto& [ahead, behind] = known->second;
  if (is_new) ahead = link_use_ahead(architecture_, code, pc);
  if (ahead != LinkUse::kUnknown) return ahead;
  // Once a function has saved the register, it may use it as any other.
  if (is_new)
    behind = follows_call(target, link) ? link_use_behind(architecture_, code, pc, link.value) : LinkUse::kStale;
  const bool is_saved = cursor.code_address_at(cursor.fp().value_or(0) + 8) == link;
  return is_saved ? LinkUse::kStale : behind;
}

// The frame pointer of a function that has no frame is its caller's, and nothing on the stack shows that. To follow it
// would skip the caller; and to take a stale link register for a return address would double the function.
const Rule* Unwinder::rule_by_link_register(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames) {
  const std::optional<ProcessAddress> link = cursor.link_register(frames);
  switch (link ? link_use(target, cursor, *link) : LinkUse::kUnknown) {
    case LinkUse::kReturnAddress: return rules_.intern(frameless_rule(architecture_));
    case LinkUse::kStale: return frames.back().rule;
    case LinkUse::kUnknown: break;
  }
  return rules_.none();
}

// A frame record may lie anywhere in its frame, so a step along one has left the stack pointer in doubt. The caller's
// rule says where in its own frame the frame pointer is saved, and if that is where the frame pointer points, the rule
// can start from there.
const Rule* Unwinder::rule_without_stack_pointer(const WalkTarget& target, const Cursor& cursor, const Frame& frame) {
  const Rule& stated = *frame.rule;
  if (stated.kind == Rule::Kind::kGeneral && stated.cfa_register == architecture_.stack_pointer) return rules_.none();
  if (stated.kind != Rule::Kind::kFromStackPointer) return &stated;
  FileRules* file = rules_of(frame.mapping);
  const ElfAddress pc = frame.mapping->to_elf(frame.pc);
  const int32_t height = stated.cfa_offset + stated.fp_offset;
  const uint64_t lowest_record = cursor.sp() + static_cast<uint64_t>(int64_t{height});
  if (stated.fp_offset != 0 && stated.return_offset == stated.fp_offset + 8 && cursor.fp() >= lowest_record &&
      (cursor.fp() == lowest_record || (file != nullptr && file->frame_pointer_height(pc, true) == height) ||
       has_frame_record(target, cursor))) {
    Rule rule = stated;
    rule.kind = Rule::Kind::kGeneral;
    rule.cfa_register = architecture_.frame_pointer;
    rule.cfa_offset = -stated.fp_offset;
    return rules_.intern(std::move(rule));
  }
  // The stack pointer was right after all, if that leads to a direct call of this very function.
  const ProcessAddress caller = cursor.code_address_at(return_slot(stated, cursor.sp()));
  const std::optional<ElfRange> function = file == nullptr ? std::nullopt : file->function_at(pc - 1);
  const bool is_confirmed = function && frame.mapping->range.contains(caller) &&
                            file->call_before(frame.mapping->to_elf(caller)) == function->start.value;
  return is_confirmed ? &stated : rules_.none();
}

const Rule* Unwinder::rule_without_link_register(const WalkTarget& target, Cursor& cursor, const Frame& leaf) {
  const Rule& stated = *leaf.rule;
  if (rules_of(leaf.mapping) == nullptr || stated.cfa_register != architecture_.stack_pointer || stated.is_cfa_a_bound)
    return &stated;
  const std::optional<LostLink::Caller> caller =
      lost_link_.caller_of(target, cursor, leaf, leaf.sp + static_cast<uint64_t>(stated.cfa_offset));
  if (!caller) return &stated;
  cursor.assume_link_register(caller->pc);
  if (caller->is_return_address) return &stated;
  own_rule_ = caller->rule;
  Rule rule = stated;
  rule.interrupts = true;
  return rules_.intern(std::move(rule));
}

const Rule* Unwinder::rule_in_context(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames) {
  const Frame& frame = frames.back();
  if (!frame.is_return_address && frame.rule->origin == Rule::Origin::kFramePointer)
    return rule_by_link_register(target, cursor, frames);
  if (frames.size() == 1 && frame.rule->kind == Rule::Kind::kGeneral &&
      frame.rule->find(architecture_.return_address) == nullptr && !cursor.link_register(frames))
    return rule_without_link_register(target, cursor, frame);
  const bool is_sp_in_doubt = frames.size() > 1 && frames[frames.size() - 2].rule->is_cfa_a_bound;
  return is_sp_in_doubt ? rule_without_stack_pointer(target, cursor, frame) : frame.rule;
}

}  // namespace prof
