#include "core/unwind/walker.h"

#include "core/unwind/kernel_chain.h"
#include "core/unwind/rules/exception_landing.h"
#include "core/unwind/rules/file_rules.h"
#include "core/unwind/runtime_frames.h"

namespace prof {
namespace {

/// A step further than this has left the stack that it was on.
constexpr uint64_t kLargestFrame = 16 << 20;
constexpr int kMostStackSwitches = 16;

/// The cause to give when the step out of `frame` has failed: `cause` itself, unless the rule was a mere assumption.
WalkEnd blame(const Frame& frame, WalkEnd cause) {
  if (frame.rule->origin == Rule::Origin::kTable && frame.rule->kind != Rule::Kind::kNone) return cause;
  if (frame.is_generated()) return WalkEnd::kUnknownCode;
  return frame.mapping->elf() == nullptr ? WalkEnd::kFileUnavailable : WalkEnd::kNoUnwindInfo;
}

WalkEnd why_missing(const Architecture& architecture, const StackMemory& memory, std::span<const Frame> frames) {
  const Frame& frame = frames.back();
  const ProcessAddress missing = memory.missing();
  const ProcessRange snapshot = memory.range();
  if (memory.is_below(missing)) return WalkEnd::kBelowStack;
  // A frame whose return address is at its bottom, or in a register, is stepped over even if it ends past the snapshot.
  const Rule* callee = frames.size() > 1 ? frames[frames.size() - 2].rule : nullptr;
  const bool has_run_on = callee != nullptr && !callee->switches_stack && callee->cfa_expression.empty() &&
                          (callee->cfa_register == architecture.stack_pointer || callee->return_offset != 0);
  const bool sp_has_left = frame.sp < snapshot.start.value || (frame.sp > snapshot.end.value + 8 && !has_run_on);
  if (sp_has_left || frame.rule->switches_stack || missing - snapshot.start > kLargestFrame)
    return WalkEnd::kOtherStack;
  return memory.is_full() ? WalkEnd::kSnapshotEnded : WalkEnd::kStackUnreadable;
}

// Interpreters that a runtime generates push return addresses by hand, and so does some assembly. Such a frame is taken
// on trial: it stands only if the walk goes on from it to one that a call vouches for.
bool is_worth_a_trial(Site::Arrival arrival, bool is_in_file, const Rule& callees_rule) {
  if (!is_in_file) return true;
  if (arrival == Site::Arrival::kPlanted) return callees_rule.origin != Rule::Origin::kFramePointer;
  return callees_rule.origin == Rule::Origin::kTable;
}

/// Whether a step that has not raised the stack pointer can be right all the same.
bool may_stand_still(const Frame& frame, const Cursor& cursor, const StackMemory& memory, int& switches) {
  // A leaf may hold its return address in a register, and have nothing on the stack.
  if (cursor.sp() == frame.sp && !frame.is_return_address && cursor.pc() != frame.pc) return true;
  // Just under the stack pointer lie frames that are dead, such as those that an exception has left.
  const bool is_elsewhere = !memory.range().contains({cursor.sp()}) && !memory.is_below({cursor.sp()});
  return (frame.rule->switches_stack || is_elsewhere) && ++switches <= kMostStackSwitches;
}

/// A sleeping thread shows no frame pointer, and an exception may have overwritten it.
void recover_frame_pointer(FileRules& file, Frame& frame, Cursor& cursor) {
  if (frame.rule->kind != Rule::Kind::kFromFramePointer || cursor.fp()) return;
  const std::optional<int32_t> height = file.frame_pointer_height(frame.elf_pc(), frame.is_return_address);
  if (height) cursor.move_to(frame.pc.value, frame.sp, frame.fp = plus(frame.sp, *height));
}

bool may_be_wrong_cfi(WalkEnd end) {
  return end == WalkEnd::kBadReturnAddress || end == WalkEnd::kBadUnwindInfo || end == WalkEnd::kBelowStack ||
         end == WalkEnd::kOtherStack;
}

/// A walk mostly goes to and fro between a program and libc, so the last two mappings are kept.
class RecentMappings {
 public:
  const Mapping* find(const AddressSpace& space, ProcessAddress address) {
    if (last_ != nullptr && last_->range.contains(address)) return last_;
    std::swap(last_, earlier_);
    if (last_ == nullptr || !last_->range.contains(address)) last_ = space.find(address);
    return last_;
  }

 private:
  const Mapping* last_ = nullptr;
  const Mapping* earlier_ = nullptr;
};

}  // namespace

Site Walker::site_outside_files(const Mapping* mapping, Cursor& cursor, bool is_return_address) {
  const ProcessAddress pc = cursor.pc();
  RuleSet& rules = code_.rule_set();
  if (mapping == nullptr && is_return_address) return {rules.none(), Site::Arrival::kUnknown};
  if (target_.runtime != nullptr) {
    const RuntimeFrames::Position position{cursor, out_.frames, is_return_address, registers_, memory_, target_.time};
    if (const std::optional<Site> stated = target_.runtime->site_of(position, rules)) return *stated;
  }
  Site site = code_.anonymous_rules(target_).site(pc, is_return_address, target_.memory, target_.time);
  if (std::ranges::count(misread_, cursor.sp()) > 0) site.rule = rules.frame_pointer();
  // A runtime starts a thread of its own with a null frame pointer, and a return address that no call has left.
  if (site.arrival == Site::Arrival::kUnknown && site.rule == rules.frame_pointer() && cursor.fp() == 0 &&
      !target_.conventions().starts_in_files)
    return {rules.outermost(), Site::Arrival::kPlanted};
  if (target_.jit == nullptr || !trusts_records_) return site;
  const Rule* stated = target_.jit->rule_at(target_.image, is_return_address ? pc - 1 : pc, target_.time, rules);
  if (stated != nullptr) site.rule = stated;
  return site;
}

inline std::optional<WalkEnd> Walker::leave_frame(Cursor& cursor) {
  const std::span<Frame> frames = out_.frames;
  Frame& frame = frames.back();
  const Rule& rule = *frame.rule;
  if (rule.kind == Rule::Kind::kOutermost) return WalkEnd::kWhole;
  if (rule.kind == Rule::Kind::kNone)
    return rule.switches_stack ? WalkEnd::kOtherStack : blame(frame, WalkEnd::kNoUnwindInfo);
  if (frames.size() == Walk::kDepthLimit) return WalkEnd::kDepthLimit;
  if (rule.origin == Rule::Origin::kFramePointer && !caches_.records.has_frame_record(target_, cursor)) [[unlikely]] {
    const Rule* proven = caches_.records.rule_by_evidence(target_, cursor, frame);
    if (proven == nullptr) return blame(frame, WalkEnd::kNoUnwindInfo);
    frame.rule = proven;
  }
  const Cursor::Step step = cursor.step(frames);
  if (step == Cursor::Step::kLacksMemory) return why_missing(architecture_, memory_, frames);
  if (step == Cursor::Step::kLacksRegister ||
      (cursor.sp() <= frame.sp && !may_stand_still(frame, cursor, memory_, switches_))) {
    return blame(frame, WalkEnd::kBadUnwindInfo);
  }
  return std::nullopt;
}

void Walker::land(const Rule& stated, const Cursor& cursor) {
  has_landing_ = true;
  const bool is_from_sp = stated.cfa_register == architecture_.stack_pointer;
  const uint64_t cfa = plus(is_from_sp ? cursor.sp() : cursor.fp().value_or(0), stated.cfa_offset);
  own_rule_ = code_.rule_set().intern(rule_while_landing(architecture_, memory_, cursor.sp(), cfa));
}

WalkEnd Walker::follow(Cursor& cursor) {
  std::vector<Frame>& frames = out_.frames;
  RecentMappings mappings;
  bool is_return_address = false;

  has_landing_ = false;
  for (switches_ = 0;;) {
    const ProcessAddress pc = cursor.pc();
    const Mapping* const mapping = mappings.find(target_.space, pc - uint64_t{is_return_address});
    if (mapping == nullptr && !frames.empty()) return blame(frames.back(), WalkEnd::kBadReturnAddress);
    if (is_return_address && mapping->module != nullptr && !frames.back().rule->is_cfa_a_bound) {
      switch (caches_.plain.run(cursor, *mapping, memory_, frames)) {
        case PlainSteps::Outcome::kNothing: break;
        case PlainSteps::Outcome::kMoved: confirmed_ = frames.size(); continue;
        case PlainSteps::Outcome::kOutermost: confirmed_ = frames.size(); return WalkEnd::kWhole;
      }
    }
    FileRules* const file = code_.file_rules(mapping);
    Site site = file != nullptr ? file->site(mapping->to_elf(pc), is_return_address)
                                : site_outside_files(mapping, cursor, is_return_address);
    if (frames.empty() && file != nullptr && target_.runtime != nullptr && site.rule->origin != Rule::Origin::kTable)
        [[unlikely]] {
      const RuntimeFrames::Position leaf{cursor, frames, false, registers_, memory_, target_.time};
      site = target_.runtime->site_of(leaf, code_.rule_set()).value_or(site);
    }
    if (site.arrival == Site::Arrival::kCall) [[likely]] {
      confirmed_ = frames.size() + 1;
    } else if (!is_worth_a_trial(site.arrival, file != nullptr, *frames.back().rule)) {
      return blame(frames.back(), WalkEnd::kBadReturnAddress);
    }
    if (site.is_landing) [[unlikely]]
      land(*site.rule, cursor);
    const Rule& rule = own_rule_ != nullptr ? *std::exchange(own_rule_, nullptr) : *site.rule;
    is_return_address = is_return_address && !Site{&rule, site.arrival}.is_first_byte();
    frames.push_back({pc, cursor.sp(), mapping, &rule, is_return_address, false, 0, cursor.fp().value_or(0)});
    if (file != nullptr && is_return_address) caches_.plain.remember(frames.back(), site);
    if (file != nullptr) recover_frame_pointer(*file, frames.back(), cursor);
    if (file == nullptr && is_return_address)
      frames.back().rule = caches_.records.rule_after_interpreter(target_, cursor, frames);
    if (architecture_.has_link_register()) {
      const LinkPolicy::Choice choice = caches_.links.choose(target_, cursor, frames);
      frames.back().rule = choice.rule;
      own_rule_ = choice.callers_rule;
    }
    if (const std::optional<WalkEnd> end = leave_frame(cursor)) return *end;
    is_return_address = !frames.back().rule->interrupts;
  }
}

std::optional<Frame> Walker::audit(std::span<const Frame> frames) {
  constexpr size_t kMostAudited = 8;  // A walk does not get far past a wrong step.
  for (Frame frame : frames.last(std::min(frames.size(), kMostAudited))) {
    FileRules* file = code_.file_rules(frame.mapping);
    if (file == nullptr) continue;
    frame.rule = file->site(frame.elf_pc(), frame.is_return_address).rule;
    if (!file->audit(frame.elf_pc(), frame.is_return_address)) continue;
    caches_.plain.clear();
    return frame;
  }
  return std::nullopt;
}

void Walker::take_back(const Frame& audited) {
  code_.file_rules(audited.mapping)->restore(audited.elf_pc(), audited.is_return_address, audited.rule);
  caches_.plain.clear();
}

// The way to a return may lead past a call that never returns, into data, or start from a stack pointer that a callee
// has moved. The frame pointer may still be proved.
bool Walker::doubt(const Frame& frame) {
  if (!frame.is_generated() || frame.rule->origin != Rule::Origin::kInstructions ||
      std::ranges::count(misread_, frame.sp) > 0) {
    return false;
  }
  misread_.push_back(frame.sp);
  return true;
}

// Some cryptographic assembly walks its stack pointer through its frame, and keeps the pointer to its return address
// just below, out of a snapshot's reach. The first copy of that pointer is still in the frame. It is taken only if it
// is the one word in reach that points at a return address from a direct call to this function.
const Rule* Walker::rule_from_saved_copy(const Frame& leaf) {
  constexpr uint64_t kReach = 8 << 10;
  FileRules* file = code_.file_rules(leaf.mapping);
  if (file == nullptr || leaf.rule->cfa_expression.empty() || leaf.rule->interrupts) return nullptr;
  std::optional<uint64_t> found;
  const uint64_t end = std::min(leaf.sp + kReach, memory_.range().end.value);
  for (uint64_t slot = leaf.sp; slot < end; slot += sizeof(uint64_t)) {
    const uint64_t pointer = memory_.read(slot).value_or(0);
    const ProcessAddress word{pointer > slot && pointer < end ? memory_.read(pointer).value_or(0) : 0};
    if (!leaf.mapping->range.contains(word) || file->call_before(leaf.mapping->to_elf(word)).value_or(0) == 0 ||
        !file->may_lead_to(leaf.mapping->to_elf(word), leaf.elf_pc())) {
      continue;
    }
    if (found.value_or(pointer) != pointer) return nullptr;
    found = pointer;
  }
  if (!found) return nullptr;
  Rule rule = *leaf.rule;
  rule.origin = Rule::Origin::kInstructions;
  rule.cfa_expression.clear();
  rule.cfa_register = architecture_.stack_pointer;
  rule.cfa_offset = static_cast<int32_t>(*found - leaf.sp) + architecture_.pushed_by_call;
  return code_.rule_set().intern(std::move(rule));
}

void Walker::walk_with_repairs() {
  out_.stitch = Stitch::kNone;
  out_.seam = 0;
  // Each repeat follows the correction of a rule, and no rule is corrected twice.
  const Rule* leaf_rule = nullptr;
  misread_.clear();
  std::optional<Frame> audited;
  size_t confirmed_before = 0;
  for (bool again = true; again;) {
    out_.frames.clear();
    Cursor cursor(architecture_, target_.space, registers_, memory_);
    own_rule_ = leaf_rule;
    out_.end = follow(cursor);
    last_frame_pointer_ = cursor.fp();
    const bool is_confirmed = confirmed_ == out_.frames.size();
    if (out_.end == WalkEnd::kWhole && is_confirmed) return;
    // Instructions can mislead too, as around a longjmp. A correction after which the walk gets less far is none.
    const std::optional<Frame> on_trial = std::exchange(audited, std::nullopt);
    if (on_trial && confirmed_ < confirmed_before && out_.end != WalkEnd::kSnapshotEnded) {
      take_back(*on_trial);
      continue;
    }
    confirmed_before = confirmed_;
    if (!is_confirmed || may_be_wrong_cfi(out_.end)) audited = audit(out_.frames);
    again = audited.has_value();
    if (out_.end == WalkEnd::kWhole) continue;
    const bool is_astray = out_.end == WalkEnd::kUnknownCode || out_.end == WalkEnd::kOtherStack;
    again = again || (is_astray && doubt(out_.frames[confirmed_ - 1]));
    if (!again && out_.frames.size() == 1 && may_be_wrong_cfi(out_.end)) {
      leaf_rule = rule_from_saved_copy(out_.frames.front());
      again = leaf_rule != nullptr;
    }

    if (!is_confirmed) {
      out_.frames.resize(confirmed_);
      out_.end = blame(out_.frames.back(), WalkEnd::kBadReturnAddress);
    } else if (cursor.pc().value == 0 && out_.frames.back().pc.value != 0 &&
               out_.frames.back().rule->origin != Rule::Origin::kFramePointer) {
      // A null return address marks a fiber's first frame, unless more frames show that it was overwritten.
      constexpr uint64_t kLookAhead = 512;
      if (!caches_.records.holds_return_address(target_, cursor, cursor.sp(), cursor.sp() + kLookAhead))
        out_.end = WalkEnd::kWhole;
    }
  }
}

// The kernel has read its chain at the instant of the sample, on whatever stacks it leads through. If it passed through
// the record at which the walk has stopped, it has the rest.
void Walker::complete_by_chain() {
  const Rule& rule = *out_.frames.back().rule;
  if (!out_.lacks_memory() || !last_frame_pointer_ || rule.kind != Rule::Kind::kFromFramePointer ||
      rule.cfa_offset + rule.return_offset != 8) {
    return;
  }
  size_t offset = sizeof(uint64_t);
  for (auto record = registers_.get(architecture_.frame_pointer); record != last_frame_pointer_;
       offset += sizeof(uint64_t)) {
    if (!record || offset >= target_.chain.size()) return;
    record = memory_.read(*record);
  }
  const size_t walked = out_.frames.size();
  const WalkEnd end = out_.end;
  append_chain(code_, target_, slice(target_.chain, offset), out_);
  if (out_.end == WalkEnd::kWhole && std::ranges::none_of(std::span(out_.frames).subspan(walked), &Frame::is_generated))
    return;
  out_.frames.resize(walked);
  out_.end = end;
}

void Walker::run() {
  walk_with_repairs();
  if (out_.end == WalkEnd::kWhole) return;
  complete_by_chain();
  if (has_landing_ && (out_.end == WalkEnd::kBadUnwindInfo || out_.end == WalkEnd::kNoUnwindInfo))
    out_.end = WalkEnd::kException;
  const auto is_by_record = [](const Frame& frame) {
    return frame.is_generated() && frame.rule->origin == Rule::Origin::kTable;
  };
  if (target_.jit == nullptr || !may_be_wrong_cfi(out_.end) || std::ranges::none_of(out_.frames, is_by_record)) return;
  // A runtime's records can be wrong too, and there is no file to audit them against.
  trusts_records_ = false;
  walk_with_repairs();
}

}  // namespace prof
