// What a walk does differently on a CPU with a link register, where a frame's rule depends on more than its pc.
#pragma once

#include "core/unwind/analysis/lost_link.h"
#include "core/unwind/frame_records.h"

namespace prof {

/// What the link register holds in a function of which nothing else is known.
enum class LinkUse : uint8_t {
  kReturnAddress,  ///< The function has no frame yet, or none any more.
  kStale,          ///< It is left over from a call that the function has made, so the return address is on the stack.
  kUnknown,
};

/// One thread at a time may use it.
class LinkPolicy {
 public:
  LinkPolicy(CodeRules& code, FrameRecords& records) : code_(code), records_(records), lost_link_(code) {}

  struct Choice {
    const Rule* rule = nullptr;
    const Rule* callers_rule = nullptr;  ///< Null unless the next frame's site does not have it.
  };
  /// For the last frame, in place of its site's. It may supply the cursor with a link register that the sample lacks.
  Choice choose(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames);

 private:
  LinkUse link_use(const WalkTarget& target, const Cursor& cursor, ProcessAddress link);
  const Rule* rule_by_link_register(const WalkTarget& target, Cursor& cursor, std::span<const Frame> frames);
  const Rule* rule_without_stack_pointer(const WalkTarget& target, const Cursor& cursor, const Frame& frame);
  Choice without_link_register(const WalkTarget& target, Cursor& cursor, const Frame& leaf);

  CodeRules& code_;
  FrameRecords& records_;
  LostLink lost_link_;
  /// What the code ahead and behind says, by process image, pc and link register.
  BoundedCache<std::array<uint64_t, 3>, std::pair<LinkUse, LinkUse>> link_uses_{50'000};
};

}  // namespace prof
