// Walks a stack: registers and bytes in, frames out.
#pragma once

#include <map>
#include <memory>

#include "core/unwind/analysis/frame_evidence.h"
#include "core/unwind/analysis/link_register.h"
#include "core/unwind/analysis/lost_link.h"
#include "core/unwind/plain_steps.h"
#include "core/unwind/walk.h"

namespace prof {

class FileRules;

/// It keeps the rules of every file that it has walked through. One thread at a time may use it.
class Unwinder {
 public:
  explicit Unwinder(const Architecture& architecture);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  /// Replaces the content of `out`, whose storage is reused. There is always at least the leaf.
  void walk(const WalkTarget& target, const Registers& registers, const StackMemory& memory, Walk& out);

  /// Likewise, from a pc and the return addresses along the frame pointer. It keeps as many as are proved.
  void check_chain(const WalkTarget& target, Bytes addresses, Walk& out);

  /// False if the call that `caller` is in cannot have led to `callee`.
  bool may_have_called(const Frame& caller, const Frame& callee);

  /// Whether `return_address` is the first byte of a signal trampoline or of a fiber's last function.
  bool is_planted(const Mapping* mapping, ProcessAddress return_address);

  void forget_image(uint32_t image) { anonymous_.erase(image); }
  /// Before the module goes.
  void forget_module(uint32_t id);
  /// Drops the large caches that only fill as generated code comes and goes.
  void trim();

 private:
  FileRules* rules_of(const Mapping* mapping);
  AnonymousRules& anonymous_rules(const WalkTarget& target);
  Site site_outside_files(const WalkTarget& target, const Mapping* mapping, const Cursor& cursor,
                          bool is_return_address);
  void walk_with_repairs(const WalkTarget& target, const Registers& registers, const StackMemory& memory, Walk& out);
  WalkEnd follow(const WalkTarget& target, Cursor& cursor, const StackMemory& memory, Walk& out);
  /// Steps out of the last frame, or says why the walk ends there.
  std::optional<WalkEnd> leave_frame(const WalkTarget& target, Cursor& cursor, const StackMemory& memory,
                                     std::span<Frame> frames);
  /// For the last frame, in place of its site's.
  const Rule* rule_in_context(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames);
  const Rule* rule_by_link_register(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames);
  const Rule* rule_without_link_register(const WalkTarget& target, Cursor& cursor, const Frame& leaf);
  const Rule* rule_without_stack_pointer(const WalkTarget& target, const Cursor& cursor, const Frame& frame);
  LinkUse link_use(const WalkTarget& target, const Cursor& cursor, ProcessAddress link);
  const Rule* rule_after_interpreter(const WalkTarget& target, const Cursor& cursor, std::span<const Frame> frames);
  /// For a frame whose record has_frame_record() does not prove. Null if nothing else proves a step either.
  const Rule* rule_by_evidence(const WalkTarget& target, const Cursor& cursor, const Frame& frame);
  const Rule* rule_in_borrowed_frame(const WalkTarget& target, const Cursor& cursor);
  const FrameEvidence& evidence_for(const WalkTarget& target, const Frame& frame);
  Bytes code_at(const WalkTarget& target, uint64_t address, AnonymousRules::Window& window);
  bool has_frame_record(const WalkTarget& target, const Cursor& cursor);
  bool holds_return_address(const WalkTarget& target, const Cursor& cursor, uint64_t from, uint64_t to);
  bool follows_call(const WalkTarget& target, ProcessAddress address);
  void append_chain(const WalkTarget& target, Bytes addresses, Walk& out);
  void complete_by_chain(const WalkTarget& target, const Registers& registers, const StackMemory& memory, Walk& out);
  bool keeps_frame_record(const Frame& frame);
  std::optional<Frame> caller_of_frameless(const Frame& leaf, ProcessAddress next);
  /// Returns whether the walk is worth repeating without the rule that `frame` has.
  bool doubt(const Frame& frame);
  bool audit(std::span<const Frame> frames);
  const Rule* rule_from_saved_copy(const StackMemory& memory, const Frame& leaf);

  const Architecture& architecture_;
  RuleSet rules_;
  PlainSteps plain_;
  LostLink lost_link_{rules_, [this](const Mapping* mapping) { return rules_of(mapping); }};
  std::vector<std::unique_ptr<FileRules>> files_;  ///< By module id.
  std::map<uint32_t, AnonymousRules> anonymous_;   ///< By process image.
  /// What the code ahead and behind says, by process image, pc and link register.
  absl::flat_hash_map<std::array<uint64_t, 3>, std::pair<LinkUse, LinkUse>> link_uses_;
  /// By process image, pc and a hash of the code there.
  absl::flat_hash_map<std::array<uint64_t, 3>, FrameEvidence> evidence_;
  /// The stack pointers of the current walk's generated frames whose instructions have led it astray.
  std::vector<uint64_t> misread_;
  std::optional<uint64_t> last_frame_pointer_;  ///< Where the latest walk ended.
  bool trusts_records_ = true;                  ///< A runtime's, in the current walk.
  /// How many frames of the current walk are vouched for by a call instruction, in them or further out.
  size_t confirmed_ = 0;
  const Rule* own_rule_ = nullptr;  ///< For the current walk's next frame, in place of its site's.
  bool has_landing_ = false;        ///< Whether the current walk has passed an exception's landing.
  int switches_ = 0;                ///< How often the current walk has moved to a lower stack.
};

}  // namespace prof
