// The walk of one sample: it follows the rules, and goes again if it has found one of them wrong.
#pragma once

#include "core/unwind/link_policy.h"
#include "core/unwind/plain_steps.h"

namespace prof {

/// What walks learn about code, and leave for later ones.
struct WalkerCaches {
  CodeRules code;
  PlainSteps plain;
  FrameRecords records{code};
  LinkPolicy links{code, records};
};

/// It is good for one run().
class Walker {
 public:
  Walker(WalkerCaches& caches, const WalkTarget& target, const Registers& registers, const StackMemory& memory,
         Walk& out)
      : caches_(caches), target_(target), registers_(registers), memory_(memory), out_(out) {}

  void run();

 private:
  void walk_with_repairs();
  WalkEnd follow(Cursor& cursor);
  Site site_outside_files(const Mapping* mapping, Cursor& cursor, bool is_return_address);
  /// Steps out of the last frame, or says why the walk ends there.
  std::optional<WalkEnd> leave_frame(Cursor& cursor);
  /// Returns whether the walk is worth repeating without the rule that `frame` has.
  bool doubt(const Frame& frame);
  /// Returns the frame whose rule has been corrected, with the rule that it had.
  std::optional<Frame> audit(std::span<const Frame> frames);
  /// Gives the frame that is handing an exception to its catcher a rule of its own.
  void land(const Rule& stated, const Cursor& cursor);
  void take_back(const Frame& audited);
  const Rule* rule_from_saved_copy(const Frame& leaf);
  void complete_by_chain();

  WalkerCaches& caches_;
  const WalkTarget& target_;
  const Registers& registers_;
  const StackMemory& memory_;
  Walk& out_;
  CodeRules& code_ = caches_.code;
  const Architecture& architecture_ = code_.architecture();
  /// The stack pointers of the generated frames whose instructions have led it astray.
  std::vector<uint64_t> misread_;
  std::optional<uint64_t> last_frame_pointer_;  ///< Where the latest attempt ended.
  bool trusts_records_ = true;                  ///< A runtime's.
  /// How many frames are vouched for by a call instruction, in them or further out.
  size_t confirmed_ = 0;
  const Rule* own_rule_ = nullptr;  ///< For the next frame, in place of its site's.
  bool has_landing_ = false;        ///< Whether it has passed an exception's landing.
  int switches_ = 0;                ///< How often it has moved to a lower stack.
};

}  // namespace prof
