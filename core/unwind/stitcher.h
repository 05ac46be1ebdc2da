// Completes a walk that ran out of stack bytes. This is inference, and the walk is labelled as such.
#pragma once

#include "core/unwind/stack_history.h"
#include "core/unwind/unwinder.h"

namespace prof {

/// One thread at a time may use it.
class Stitcher {
 public:
  struct Sample {
    const WalkTarget& target;
    const Registers& registers;
    const StackMemory& memory;
    int32_t tid = 0;
    Nanoseconds age = 0;  ///< How long ago it was taken: the time that the live stack has had to change.
  };

  explicit Stitcher(Unwinder& unwinder) : unwinder_(unwinder) {}

  /// Takes every walk, since whole ones teach it the thread's callers.
  /// Returns whether a younger sample would have been of use, so that the next ones should be hurried.
  bool take(const Sample& sample, Walk& walk);

  void forget_thread(int32_t tid) { histories_.erase(tid); }

 private:
  /// Part of the live stack, copied in one go.
  struct Piece {
    ProcessAddress start;
    std::vector<uint8_t> storage;
    size_t size = 0;
  };

  std::optional<uint64_t> live_word(const WalkTarget& target, ProcessAddress address);
  size_t anchors_in_place(const Sample& sample, const Walk& walk);
  bool walk_live(const Sample& sample, const Walk& walk, bool is_prompt);

  Unwinder& unwinder_;
  absl::flat_hash_map<int32_t, StackHistory> histories_;
  std::vector<Piece> pieces_;
  size_t pieces_used_ = 0;
  Walk extended_;
  std::vector<Frame> callers_;
};

}  // namespace prof
