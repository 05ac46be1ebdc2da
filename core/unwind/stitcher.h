// Completes a walk that ran out of stack bytes. This is inference, and the walk is labelled as such.
#pragma once

#include "core/unwind/stack_history.h"
#include "core/unwind/steadiness.h"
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

  Stitcher(Unwinder& unwinder, uint32_t snapshot_size) : unwinder_(unwinder), worth_remembering_(snapshot_size / 2) {}

  /// Takes every walk, since whole ones teach it the thread's callers.
  /// Returns whether the outcome hung on the sample's age, so that the next ones should be hurried.
  bool take(const Sample& sample, Walk& walk);

  void forget_thread(int32_t tid) { threads_.erase(tid); }

 private:
  /// Part of the live stack, copied in one go.
  struct Piece {
    ProcessAddress start;
    std::vector<uint8_t> storage;
    size_t size = 0;
  };

  /// What live reads have found beyond one switch of stacks.
  struct Crossing {
    std::vector<Frame> callers;  ///< The latest. Their mappings are out of date.
    int times_seen = 0;
    bool has_varied = false;
    Steadiness steadiness;
  };
  /// The callers that trusted reads have found beyond one exact list of a snapshot's frames.
  struct Habit {
    size_t callers = 0;  ///< A hash.
    int times_seen = 0;
    bool has_varied = false;
  };
  struct ThreadPast {
    StackHistory history;
    Steadiness steadiness;
    absl::flat_hash_map<size_t, Habit> habits;  ///< By a hash of those frames.
  };

  std::optional<uint64_t> live_word(const WalkTarget& target, ProcessAddress address);
  size_t anchors_in_place(const Sample& sample, const Walk& walk);
  bool walk_live(const Sample& sample, const Walk& walk, size_t fewest_anchors);

  // Each returns whether the callers that it found would have been the same at any age.
  bool stitch_across(const Sample& sample, Walk& walk);
  bool stitch_deeper(const Sample& sample, Walk& walk);
  void adopt_live(Walk& walk);

  Unwinder& unwinder_;
  /// Remembering costs more than walking, so it is kept for stacks deep enough to be on their way to being cut.
  uint64_t worth_remembering_;
  absl::flat_hash_map<int32_t, ThreadPast> threads_;
  /// By process image and the last two pcs before the switch.
  absl::flat_hash_map<std::array<uint64_t, 3>, Crossing> crossings_;
  std::vector<Piece> pieces_;
  size_t pieces_used_ = 0;
  Walk extended_;
  std::vector<Frame> callers_;
};

}  // namespace prof
