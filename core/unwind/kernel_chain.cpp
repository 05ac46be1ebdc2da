#include "core/unwind/kernel_chain.h"

#include "core/unwind/cursor.h"
#include "core/unwind/rules/file_rules.h"

namespace prof {
namespace {

bool keeps_frame_record(CodeRules& code, const Frame& frame) {
  const Rule& rule = *frame.rule;
  if (rule.origin == Rule::Origin::kFramePointer) return true;
  if (rule.interrupts || rule.fp_offset == 0 || rule.return_offset != rule.fp_offset + 8) {
    // GCC describes a frame that it has realigned by expressions, and keeps a copy of the return address in the record.
    const RegisterRule* saved = rule.find(code.architecture().frame_pointer);
    return !rule.interrupts && saved != nullptr && saved->kind == RegisterRule::Kind::kAtAddress;
  }
  if (rule.kind == Rule::Kind::kFromFramePointer) return true;
  return code.file_rules(frame.mapping)->frame_pointer_height(frame.elf_pc(), frame.is_return_address) ==
         rule.cfa_offset + rule.fp_offset;
}

// The frame pointer is then the caller's, so the chain goes on with the caller's return address. The call before that
// names the caller.
std::optional<Frame> caller_of_frameless(CodeRules& code, const Frame& leaf, ProcessAddress next) {
  FileRules* file = code.file_rules(leaf.mapping);
  const bool is_untouched =
      leaf.rule->find(code.architecture().frame_pointer) == nullptr || is_entry_rule(code.architecture(), *leaf.rule);
  if (!is_untouched || leaf.rule->kind == Rule::Kind::kNone || !leaf.mapping->range.contains(next)) return std::nullopt;
  const std::optional<ElfRange> callee = file->function_at(leaf.elf_pc());
  const std::optional<ElfRange> function =
      file->function_at({file->call_before(leaf.mapping->to_elf(next)).value_or(0)});
  if (!callee || !function) return std::nullopt;
  const FileRules::Exits& exits = file->exits_of(*function);
  if (exits.goes_anywhere || !exits.targets.empty()) return std::nullopt;  // The frame may be another's by now.
  std::optional<Frame> caller;
  int ways = 0;
  for (const auto& [after, target] : exits.calls) {
    ways += file->may_lead_to(after, callee->start) ? 1 : 0;
    if (target != callee->start) continue;
    caller = Frame{leaf.mapping->to_process(after), 0, leaf.mapping, file->site(after, true).rule, true};
    if (!keeps_frame_record(code, *caller)) return std::nullopt;
  }
  // Which of several calls it was cannot be told, so no line or inlined function of one is shown.
  if (caller && ways > 1) return Frame{leaf.mapping->to_process(function->start), 0, leaf.mapping, caller->rule};
  return caller;
}

}  // namespace

void append_chain(CodeRules& code, const WalkTarget& target, Bytes addresses, Walk& out) {
  out.end = WalkEnd::kNoSnapshot;
  const uint64_t mask = address_mask_in(code.architecture(), target.space);
  for (ByteReader chain(addresses); chain.remaining() >= sizeof(uint64_t);) {
    Frame frame{
        .pc = {chain.u64() & mask}, .rule = code.rule_set().frame_pointer(), .is_return_address = !out.frames.empty()};
    frame.mapping = target.space.find(frame.address());
    FileRules* file = code.file_rules(frame.mapping);
    const Site site = file != nullptr ? file->site(frame.elf_pc(), frame.is_return_address) : Site{frame.rule};
    if (frame.is_return_address && (frame.mapping == nullptr || site.arrival == Site::Arrival::kUnknown)) return;
    frame.rule = site.rule;
    frame.is_return_address &= !site.is_first_byte();
    out.frames.push_back(frame);
    if (frame.rule->kind == Rule::Kind::kOutermost) out.end = WalkEnd::kWhole;
    if (file == nullptr && !frame.is_generated()) out.end = WalkEnd::kFileUnavailable;
    if (out.end != WalkEnd::kNoSnapshot || frame.mapping == nullptr) return;
    if (keeps_frame_record(code, frame)) continue;
    const std::optional<Frame> caller =
        out.frames.size() == 1 ? caller_of_frameless(code, frame, {ByteReader(chain).u64() & mask}) : std::nullopt;
    if (!caller) return;
    out.frames.push_back(*caller);
  }
}

}  // namespace prof
