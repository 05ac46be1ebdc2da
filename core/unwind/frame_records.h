// Judges frames that no table or analysis explains: whether the frame pointer is their own, and if not, what else is.
#pragma once

#include "core/base/bounded_cache.h"
#include "core/unwind/analysis/frame_evidence.h"
#include "core/unwind/cursor.h"
#include "core/unwind/rules/code_rules.h"

namespace prof {

/// The cursor is always at the frame in question. One thread at a time may use it.
class FrameRecords {
 public:
  explicit FrameRecords(CodeRules& code) : code_(code) {}

  /// Whether the stack alone proves that the frame pointer is at this frame's record.
  bool has_frame_record(const WalkTarget& target, const Cursor& cursor);
  bool holds_return_address(const WalkTarget& target, const Cursor& cursor, uint64_t from, uint64_t to);
  /// For a frame whose record has_frame_record() does not prove. Null if nothing else proves a step either.
  const Rule* rule_by_evidence(const WalkTarget& target, const Cursor& cursor, const Frame& frame);
  /// For the last frame, a generated one, whose callee may be an interpreter that has taken room from it.
  const Rule* rule_after_interpreter(const WalkTarget& target, const Cursor& cursor, std::span<const Frame> frames);

 private:
  const FrameEvidence& evidence_for(const WalkTarget& target, const Frame& frame);
  const Rule* rule_in_borrowed_frame(const WalkTarget& target, const Cursor& cursor);

  CodeRules& code_;
  /// By process image, pc and a hash of the code there.
  BoundedCache<std::array<uint64_t, 3>, FrameEvidence> evidence_{50'000};
};

}  // namespace prof
