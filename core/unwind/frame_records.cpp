#include "core/unwind/frame_records.h"

#include "core/base/text.h"
#include "core/unwind/rules/file_rules.h"

namespace prof {
namespace {

bool is_in_reach(const Cursor& cursor) {
  constexpr uint64_t kLongestScan = 64 << 10;
  const uint64_t record = cursor.fp().value_or(0);
  return record % sizeof(uint64_t) == 0 && record - cursor.sp() <= kLongestScan;
}

}  // namespace

bool FrameRecords::holds_return_address(const WalkTarget& target, const Cursor& cursor, uint64_t from, uint64_t to) {
  for (uint64_t slot = from; slot < to; slot += sizeof(uint64_t)) {
    if (code_.follows_call(target, cursor.code_address_at(slot))) return true;
  }
  return false;
}

// If the function has not set up a frame, the frame pointer is some caller's, and the function's own return address
// lies between the stack pointer and it. So the absence of any return address there is proof.
bool FrameRecords::has_frame_record(const WalkTarget& target, const Cursor& cursor) {
  return is_in_reach(cursor) && !holds_return_address(target, cursor, cursor.sp(), cursor.fp().value_or(0));
}

const FrameEvidence& FrameRecords::evidence_for(const WalkTarget& target, const Frame& frame) {
  AnonymousRules::Window window{};
  const auto code = [&](uint64_t address) { return code_.code_at(target, address, window); };
  const uint64_t content =
      absl::HashOf(as_text(slice(code(frame.pc.value), 0, window.size())), frame.is_return_address);
  const auto stated_at = [&](uint64_t address) -> const Rule* {
    const Mapping* mapping = target.space.find({address});
    FileRules* file = code_.file_rules(mapping);
    const Rule* rule = file == nullptr ? nullptr : file->site(mapping->to_elf({address}), false).rule;
    return rule != nullptr && rule->origin == Rule::Origin::kTable && rule->return_offset != 0 ? rule : nullptr;
  };
  // V8's library holds code that was generated when it was built. Once that is stripped, only the lack of CFI shows it.
  const bool may_be_built_in = !frame.is_generated() && target.conventions().keeps_frame_records;
  const ExitSearch search{.pc = frame.pc.value,
                          .is_return_address = frame.is_return_address,
                          .is_generated = frame.is_generated() || may_be_built_in,
                          .may_be_handler = may_be_built_in && !frame.is_return_address,
                          .stated_at = stated_at};
  return evidence_.get({target.image, frame.pc.value, content},
                       [&] { return examine_frame(code_.architecture(), code, search, code_.rule_set()); });
}

// LuaJIT's traces run in the frame of its interpreter, which they may make longer. The interpreter's CFI describes
// that frame at all of its addresses, even the ones that are called, and so gives away a call that has led to it.
const Rule* FrameRecords::rule_in_borrowed_frame(const WalkTarget& target, const Cursor& cursor) {
  constexpr int32_t kLongestFrame = 1280;
  for (int32_t size = 8; size <= kLongestFrame; size += 8) {
    const ProcessAddress word = cursor.code_address_at(cursor.sp() + static_cast<uint64_t>(size - 8));
    const Mapping* mapping = target.space.find(word);
    FileRules* file = code_.file_rules(mapping);
    const uint64_t callee = file == nullptr ? 0 : file->call_before(mapping->to_elf(word)).value_or(0);
    if (callee == 0 || file->stub_slot({callee})) continue;
    Rule rule = *file->site({callee}, false).rule;
    if (rule.kind != Rule::Kind::kFromStackPointer || rule.origin != Rule::Origin::kTable ||
        is_entry_rule(code_.architecture(), rule) || rule.cfa_offset > size) {
      continue;
    }
    rule.kind = Rule::Kind::kGeneral;
    rule.origin = Rule::Origin::kInstructions;
    rule.cfa_offset = size;
    return code_.rule_set().intern(std::move(rule));
  }
  return nullptr;
}

// A return address under the frame pointer is this frame's own only if it has no record. Otherwise it is left over from
// an earlier call, in a slot that has not been written since.
const Rule* FrameRecords::rule_by_evidence(const WalkTarget& target, const Cursor& cursor, const Frame& frame) {
  const FrameEvidence evidence = evidence_for(target, frame);
  const bool may_have_record = is_in_reach(cursor);
  if (may_have_record && evidence.has_prologue) return frame.rule;
  if (const Rule* jump = evidence.at_jump; jump != nullptr && jump->return_offset != 0) {
    const uint64_t base = jump->kind == Rule::Kind::kFromStackPointer ? cursor.sp() : cursor.fp().value_or(0);
    if (code_.follows_call(target, cursor.code_address_at(jump->return_slot(base)))) {
      const bool is_entry = is_entry_rule(code_.architecture(), *jump);
      return may_have_record && evidence.uses_frame_pointer && is_entry ? nullptr : jump;
    }
  }
  const bool is_guaranteed = frame.is_generated() && target.conventions().keeps_frame_records;
  if (may_have_record && (is_guaranteed || evidence.uses_frame_pointer)) {
    // Code with no frame soon jumps or returns, and has little but its return address on the stack.
    const bool may_be_stub = !evidence.is_readable || (!frame.is_return_address && evidence.has_computed_jump);
    const uint64_t top = std::min(cursor.sp() + (frame.is_return_address ? 8 : 16), cursor.fp().value_or(0));
    return may_be_stub && holds_return_address(target, cursor, cursor.sp(), top) ? nullptr : frame.rule;
  }
  return frame.is_generated() ? rule_in_borrowed_frame(target, cursor) : nullptr;
}

const Rule* FrameRecords::rule_after_interpreter(const WalkTarget& target, const Cursor& cursor,
                                                 std::span<const Frame> frames) {
  constexpr uint64_t kMostArguments = 4 << 10;
  constexpr uint64_t kRecordAndSlot = 24;
  const Rule& stated = *frames.back().rule;
  const Frame& callee = frames[frames.size() - 2];
  if (stated.kind != Rule::Kind::kFromStackPointer || !callee.is_generated() || callee.rule->is_cfa_a_bound ||
      callee.rule->kind != Rule::Kind::kFromFramePointer || target.runtime != nullptr ||
      !target.conventions().saves_callers_stack_pointer) {
    return &stated;
  }
  // The callee may be a stub, with anything in that slot. Its caller's frame pointer or return address tells.
  const uint64_t own = cursor.code_address_at(cursor.sp() - kRecordAndSlot).value;
  if (cursor.fp() == stated.return_slot(cursor.sp()) - 8 || own - cursor.sp() > kMostArguments || own % 16 != 0 ||
      !code_.follows_call(target, cursor.code_address_at(stated.return_slot(own)))) {
    return &stated;
  }
  Rule rule = stated;
  rule.kind = Rule::Kind::kGeneral;
  rule.cfa_offset += static_cast<int32_t>(own - cursor.sp());
  return code_.rule_set().intern(std::move(rule));
}

}  // namespace prof
