#include "core/unwind/unwinder.h"

#include "core/unwind/cursor.h"
#include "core/unwind/rules/exception_landing.h"
#include "core/unwind/rules/file_rules.h"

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
  return (frame.rule->switches_stack || !memory.range().contains({cursor.sp()})) && ++switches <= kMostStackSwitches;
}

/// A sleeping thread shows no frame pointer, and an exception may have overwritten it.
void recover_frame_pointer(FileRules& file, const Frame& frame, Cursor& cursor) {
  if (frame.rule->kind != Rule::Kind::kFromFramePointer || cursor.fp()) return;
  const std::optional<int32_t> height =
      file.frame_pointer_height(frame.mapping->to_elf(frame.pc), frame.is_return_address);
  if (height) cursor.move_to(frame.pc.value, frame.sp, frame.sp + static_cast<uint64_t>(*height));
}

/// A signal handler or a fiber returns to the first byte of a function, not to just after a call.
bool is_first_byte(Site::Arrival arrival, const Rule& rule) {
  return (rule.interrupts && rule.switches_stack) || arrival == Site::Arrival::kPlanted;
}

bool follows_call_in(const FileRules& file, const Frame& frame) {
  return file.call_before(frame.mapping->to_elf(frame.pc)).has_value();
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

uint64_t cfa_by(const Architecture& architecture, const Rule& rule, const Cursor& cursor) {
  const uint64_t base = rule.cfa_register == architecture.stack_pointer ? cursor.sp() : cursor.fp().value_or(0);
  return base + static_cast<uint64_t>(rule.cfa_offset);
}

}  // namespace

Unwinder::Unwinder(const Architecture& architecture) : architecture_(architecture), rules_(architecture) {}
Unwinder::~Unwinder() = default;

FileRules* Unwinder::rules_of(const Mapping* mapping) {
  const ElfFile* elf = mapping == nullptr ? nullptr : mapping->elf();
  if (elf == nullptr || elf->machine() != architecture_.elf_machine) return nullptr;
  const uint32_t id = mapping->module->id;
  if (id >= files_.size()) files_.resize(id + 1);
  if (!files_[id]) files_[id] = std::make_unique<FileRules>(architecture_, *elf, rules_);
  return files_[id].get();
}

bool Unwinder::is_planted(const Mapping* mapping, ProcessAddress return_address) {
  FileRules* file = rules_of(mapping);
  if (file == nullptr) return false;
  const Site site = file->site(mapping->to_elf(return_address), true);
  return is_first_byte(site.arrival, *site.rule);
}

void Unwinder::forget_module(uint32_t id) {
  if (id < files_.size()) files_[id].reset();
}

void Unwinder::trim() {
  std::erase_if(anonymous_, [](const auto& image) { return image.second.is_large(); });
  for (const std::unique_ptr<FileRules>& file : files_) {
    if (file) file->drop_analyses();
  }
}

AnonymousRules& Unwinder::anonymous_rules(const WalkTarget& target) {
  return anonymous_.try_emplace(target.image, architecture_, rules_).first->second;
}

Site Unwinder::site_outside_files(const WalkTarget& target, const Mapping* mapping, const Cursor& cursor,
                                  bool is_return_address) {
  const ProcessAddress pc = cursor.pc();
  if (mapping == nullptr && is_return_address) return {rules_.none(), Site::Arrival::kUnknown};
  Site site = anonymous_rules(target).site(pc, is_return_address, target.memory, target.time);
  if (std::ranges::count(misread_, cursor.sp()) > 0) site.rule = rules_.frame_pointer();
  // A runtime starts a thread of its own with a null frame pointer, and a return address that no call has left.
  if (site.arrival == Site::Arrival::kUnknown && site.rule == rules_.frame_pointer() && cursor.fp() == 0 &&
      (target.jit == nullptr || !target.jit->conventions_of(target.image).starts_in_files))
    return {rules_.outermost(), Site::Arrival::kPlanted};
  const Rule* stated = target.jit == nullptr || !trusts_records_
                           ? nullptr
                           : target.jit->rule_at(target.image, is_return_address ? pc - 1 : pc, target.time, rules_);
  if (stated != nullptr) site.rule = stated;
  return site;
}

inline std::optional<WalkEnd> Unwinder::leave_frame(const WalkTarget& target, Cursor& cursor, const StackMemory& memory,
                                                    std::span<Frame> frames) {
  Frame& frame = frames.back();
  const Rule& rule = *frame.rule;
  if (rule.kind == Rule::Kind::kOutermost) return WalkEnd::kWhole;
  if (rule.kind == Rule::Kind::kNone)
    return rule.switches_stack ? WalkEnd::kOtherStack : blame(frame, WalkEnd::kNoUnwindInfo);
  if (frames.size() == Walk::kDepthLimit) return WalkEnd::kDepthLimit;
  if (rule.origin == Rule::Origin::kFramePointer && !has_frame_record(target, cursor)) [[unlikely]] {
    const Rule* proven = rule_by_evidence(target, cursor, frame);
    if (proven == nullptr) return blame(frame, WalkEnd::kNoUnwindInfo);
    frame.rule = proven;
  }
  const Cursor::Step step = cursor.step(frames);
  if (step == Cursor::Step::kLacksMemory) return why_missing(architecture_, memory, frames);
  if (step == Cursor::Step::kLacksRegister ||
      (cursor.sp() <= frame.sp && !may_stand_still(frame, cursor, memory, switches_))) {
    return blame(frame, WalkEnd::kBadUnwindInfo);
  }
  return std::nullopt;
}

WalkEnd Unwinder::follow(const WalkTarget& target, Cursor& cursor, const StackMemory& memory, Walk& out) {
  std::vector<Frame>& frames = out.frames;
  RecentMappings mappings;
  bool is_return_address = false;

  has_landing_ = false;
  for (switches_ = 0;;) {
    const ProcessAddress pc = cursor.pc();
    const Mapping* const mapping = mappings.find(target.space, pc - uint64_t{is_return_address});
    if (mapping == nullptr && !frames.empty()) return blame(frames.back(), WalkEnd::kBadReturnAddress);
    if (is_return_address && mapping->module != nullptr && !frames.back().rule->is_cfa_a_bound) {
      switch (plain_.run(cursor, *mapping, memory, frames)) {
        case PlainSteps::Outcome::kNothing: break;
        case PlainSteps::Outcome::kMoved: confirmed_ = frames.size(); continue;
        case PlainSteps::Outcome::kOutermost: confirmed_ = frames.size(); return WalkEnd::kWhole;
      }
    }
    FileRules* const file = rules_of(mapping);
    const Site site = file != nullptr ? file->site(mapping->to_elf(pc), is_return_address)
                                      : site_outside_files(target, mapping, cursor, is_return_address);
    if (site.arrival == Site::Arrival::kCall) [[likely]] {
      confirmed_ = frames.size() + 1;
    } else if (!is_worth_a_trial(site.arrival, file != nullptr, *frames.back().rule)) {
      return blame(frames.back(), WalkEnd::kBadReturnAddress);
    }
    if (site.is_landing) [[unlikely]] {
      has_landing_ = true;
      const uint64_t cfa = cfa_by(architecture_, *site.rule, cursor);
      own_rule_ = rules_.intern(rule_while_landing(architecture_, memory, cursor.sp(), cfa));
    }
    const Rule& rule = own_rule_ != nullptr ? *std::exchange(own_rule_, nullptr) : *site.rule;
    is_return_address = is_return_address && !is_first_byte(site.arrival, rule);
    frames.push_back({pc, cursor.sp(), mapping, &rule, is_return_address});
    if (file != nullptr && is_return_address) plain_.remember(frames.back(), site);
    if (file != nullptr) recover_frame_pointer(*file, frames.back(), cursor);
    if (file == nullptr && is_return_address) frames.back().rule = rule_after_interpreter(target, cursor, frames);
    if (architecture_.has_link_register()) frames.back().rule = rule_in_context(target, cursor, frames);
    if (const std::optional<WalkEnd> end = leave_frame(target, cursor, memory, frames)) return *end;
    is_return_address = !frames.back().rule->interrupts;
  }
}

bool Unwinder::audit(std::span<const Frame> frames) {
  constexpr size_t kMostAudited = 8;  // A walk does not get far past a wrong step.
  return std::ranges::any_of(frames.last(std::min(frames.size(), kMostAudited)), [&](const Frame& frame) {
    FileRules* file = rules_of(frame.mapping);
    const bool has_changed = file != nullptr && file->audit(frame.mapping->to_elf(frame.pc), frame.is_return_address);
    if (has_changed) plain_.clear();
    return has_changed;
  });
}

// The way to a return may lead past a call that never returns, into data, or start from a stack pointer that a callee
// has moved. The frame pointer may still be proved.
bool Unwinder::doubt(const Frame& frame) {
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
const Rule* Unwinder::rule_from_saved_copy(const StackMemory& memory, const Frame& leaf) {
  constexpr uint64_t kReach = 8 << 10;
  FileRules* file = rules_of(leaf.mapping);
  if (file == nullptr || leaf.rule->cfa_expression.empty() || leaf.rule->interrupts) return nullptr;
  std::optional<uint64_t> found;
  const uint64_t end = std::min(leaf.sp + kReach, memory.range().end.value);
  for (uint64_t slot = leaf.sp; slot < end; slot += sizeof(uint64_t)) {
    const uint64_t pointer = memory.read(slot).value_or(0);
    const ProcessAddress word{pointer > slot && pointer < end ? memory.read(pointer).value_or(0) : 0};
    if (!leaf.mapping->range.contains(word) || file->call_before(leaf.mapping->to_elf(word)).value_or(0) == 0 ||
        !file->may_lead_to(leaf.mapping->to_elf(word), leaf.mapping->to_elf(leaf.pc))) {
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
  return rules_.intern(std::move(rule));
}

void Unwinder::walk_with_repairs(const WalkTarget& target, const Registers& registers, const StackMemory& memory,
                                 Walk& out) {
  out.stitch = Stitch::kNone;
  out.seam = 0;
  // Each repeat follows the correction of a rule, and no rule is corrected twice.
  const Rule* leaf_rule = nullptr;
  misread_.clear();
  for (bool again = true; again;) {
    out.frames.clear();
    Cursor cursor(architecture_, target.space, registers, memory);
    own_rule_ = leaf_rule;
    out.end = follow(target, cursor, memory, out);
    last_frame_pointer_ = cursor.fp();
    const bool is_confirmed = confirmed_ == out.frames.size();
    if (out.end == WalkEnd::kWhole && is_confirmed) return;
    again = (!is_confirmed || may_be_wrong_cfi(out.end)) && audit(out.frames);
    if (out.end == WalkEnd::kWhole) continue;
    const bool is_astray = out.end == WalkEnd::kUnknownCode || out.end == WalkEnd::kOtherStack;
    again = again || (is_astray && doubt(out.frames[confirmed_ - 1]));
    if (!again && out.frames.size() == 1 && may_be_wrong_cfi(out.end)) {
      leaf_rule = rule_from_saved_copy(memory, out.frames.front());
      again = leaf_rule != nullptr;
    }

    if (!is_confirmed) {
      out.frames.resize(confirmed_);
      out.end = blame(out.frames.back(), WalkEnd::kBadReturnAddress);
    } else if (cursor.pc().value == 0 && out.frames.back().pc.value != 0 &&
               out.frames.back().rule->origin != Rule::Origin::kFramePointer) {
      // A null return address marks a fiber's first frame, unless more frames show that it was overwritten.
      constexpr uint64_t kLookAhead = 512;
      if (!holds_return_address(target, cursor, cursor.sp(), cursor.sp() + kLookAhead)) out.end = WalkEnd::kWhole;
    }
  }
}

void Unwinder::walk(const WalkTarget& target, const Registers& registers, const StackMemory& memory, Walk& out) {
  trusts_records_ = true;
  walk_with_repairs(target, registers, memory, out);
  if (out.end == WalkEnd::kWhole) return;
  complete_by_chain(target, registers, memory, out);
  if (has_landing_ && (out.end == WalkEnd::kBadUnwindInfo || out.end == WalkEnd::kNoUnwindInfo))
    out.end = WalkEnd::kException;
  const auto is_by_record = [](const Frame& frame) {
    return frame.is_generated() && frame.rule->origin == Rule::Origin::kTable;
  };
  if (target.jit == nullptr || !may_be_wrong_cfi(out.end) || std::ranges::none_of(out.frames, is_by_record)) return;
  // A runtime's records can be wrong too, and there is no file to audit them against.
  trusts_records_ = false;
  walk_with_repairs(target, registers, memory, out);
}

bool Unwinder::may_have_called(const Frame& caller, const Frame& callee) {
  FileRules* file = rules_of(caller.mapping);
  if (file == nullptr || !caller.is_return_address || caller.rule->interrupts) return true;
  // Go makes up a frame in the place of the C code that has called back into it.
  if (file == rules_of(callee.mapping) && file->is_go() && callee.is_return_address &&
      !(follows_call_in(*file, caller) && follows_call_in(*file, callee))) {
    return true;
  }
  std::optional<ElfAddress> in_same_file;
  if (file == rules_of(callee.mapping)) in_same_file = callee.mapping->to_elf(callee.address());
  const ElfAddress return_address = caller.mapping->to_elf(caller.pc);
  return caller.rule->kind == Rule::Kind::kOutermost || file->may_lead_to(return_address, in_same_file);
}

}  // namespace prof
