// The part of the Unwinder for frames that have no stack bytes, only the addresses that the kernel found by following
// the frame pointer. Where a function does not keep one, those skip callers or are not callers at all.
#include "core/unwind/rules/file_rules.h"
#include "core/unwind/unwinder.h"

namespace prof {

bool Unwinder::keeps_frame_record(const Frame& frame) {
  const Rule& rule = *frame.rule;
  if (rule.origin == Rule::Origin::kFramePointer) return true;
  if (rule.interrupts || rule.fp_offset == 0 || rule.return_offset != rule.fp_offset + 8) {
    // GCC describes a frame that it has realigned by expressions, and keeps a copy of the return address in the record.
    const RegisterRule* saved = rule.find(architecture_.frame_pointer);
    return !rule.interrupts && saved != nullptr && saved->kind == RegisterRule::Kind::kAtAddress;
  }
  if (rule.kind == Rule::Kind::kFromFramePointer) return true;
  return rules_of(frame.mapping)->frame_pointer_height(frame.mapping->to_elf(frame.pc), frame.is_return_address) ==
         rule.cfa_offset + rule.fp_offset;
}

// The frame pointer is then the caller's, so the chain goes on with the caller's return address. The call before that
// names the caller.
std::optional<Frame> Unwinder::caller_of_frameless(const Frame& leaf, ProcessAddress next) {
  FileRules* file = rules_of(leaf.mapping);
  const bool is_untouched =
      leaf.rule->find(architecture_.frame_pointer) == nullptr || is_entry_rule(architecture_, *leaf.rule);
  if (!is_untouched || leaf.rule->kind == Rule::Kind::kNone || !leaf.mapping->range.contains(next)) return std::nullopt;
  const std::optional<ElfRange> callee = file->function_at(leaf.mapping->to_elf(leaf.pc));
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
    if (!keeps_frame_record(*caller)) return std::nullopt;
  }
  // Which of several calls it was cannot be told, so no line or inlined function of one is shown.
  if (caller && ways > 1) return Frame{leaf.mapping->to_process(function->start), 0, leaf.mapping, caller->rule};
  return caller;
}

// The kernel has read its chain at the instant of the sample, on whatever stacks it leads through. If it passed through
// the record at which the walk has stopped, it has the rest.
void Unwinder::complete_by_chain(const WalkTarget& target, const Registers& registers, const StackMemory& memory,
                                 Walk& out) {
  const Rule& rule = *out.frames.back().rule;
  const bool lacks_memory =
      out.end == WalkEnd::kOtherStack || out.end == WalkEnd::kSnapshotEnded || out.end == WalkEnd::kStackUnreadable;
  if (!lacks_memory || !last_frame_pointer_ || rule.kind != Rule::Kind::kFromFramePointer ||
      rule.cfa_offset + rule.return_offset != 8) {
    return;
  }
  size_t offset = sizeof(uint64_t);
  for (auto record = registers.get(architecture_.frame_pointer); record != last_frame_pointer_;
       offset += sizeof(uint64_t)) {
    if (!record || offset >= target.chain.size()) return;
    record = memory.read(*record);
  }
  const size_t walked = out.frames.size();
  const WalkEnd end = out.end;
  append_chain(target, slice(target.chain, offset), out);
  if (out.end == WalkEnd::kWhole && std::ranges::none_of(std::span(out.frames).subspan(walked), &Frame::is_generated))
    return;
  out.frames.resize(walked);
  out.end = end;
}

void Unwinder::check_chain(const WalkTarget& target, Bytes addresses, Walk& out) {
  out.frames.clear();
  append_chain(target, addresses, out);
}

void Unwinder::append_chain(const WalkTarget& target, Bytes addresses, Walk& out) {
  out.end = WalkEnd::kNoSnapshot;
  const uint64_t mask = address_mask_in(architecture_, target.space);
  for (ByteReader chain(addresses); chain.remaining() >= sizeof(uint64_t);) {
    Frame frame{.pc = {chain.u64() & mask}, .rule = rules_.frame_pointer(), .is_return_address = !out.frames.empty()};
    frame.mapping = target.space.find(frame.address());
    FileRules* file = rules_of(frame.mapping);
    const Site site =
        file != nullptr ? file->site(frame.mapping->to_elf(frame.pc), frame.is_return_address) : Site{frame.rule};
    if (frame.is_return_address && (frame.mapping == nullptr || site.arrival == Site::Arrival::kUnknown)) return;
    frame.rule = site.rule;
    frame.is_return_address &=
        site.arrival == Site::Arrival::kCall && !(site.rule->interrupts && site.rule->switches_stack);
    out.frames.push_back(frame);
    if (frame.rule->kind == Rule::Kind::kOutermost) out.end = WalkEnd::kWhole;
    if (file == nullptr && !frame.is_generated()) out.end = WalkEnd::kFileUnavailable;
    if (out.end != WalkEnd::kNoSnapshot || frame.mapping == nullptr) return;
    if (keeps_frame_record(frame)) continue;
    const std::optional<Frame> caller =
        out.frames.size() == 1 ? caller_of_frameless(frame, {ByteReader(chain).u64() & mask}) : std::nullopt;
    if (!caller) return;
    out.frames.push_back(*caller);
  }
}

}  // namespace prof
