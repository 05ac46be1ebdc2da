// Carries a walk on past its snapshot, through the thread's stack as it is now.
#pragma once

#include "core/unwind/unwinder.h"

namespace prof {

/// A walk that ran out of stack bytes, with what it takes to repeat it later.
struct CutWalk {
  CutWalk(const Registers& sampled, const StackMemory& memory, const Walk& walk);

  Registers registers;
  ProcessAddress start;
  std::vector<uint8_t> snapshot;
  size_t frames = 0;
  /// Words from the outer end of the snapshot, by address. The live stack is another one unless it still has them.
  std::vector<std::pair<ProcessAddress, uint64_t>> anchors;
};

/// What it finds is a stack that the code could have built. Whether it is the sample's is for the caller to judge.
class LiveStack {
 public:
  explicit LiveStack(Unwinder& unwinder) : unwinder_(unwinder) {}

  /// False if the thread has left the frames at which `cut` ends. Otherwise `out` has its frames, and then the rest.
  bool walk(const WalkTarget& target, const CutWalk& cut, Walk& out);

 private:
  /// Part of the stack, copied in one go.
  struct Piece {
    ProcessAddress start;
    std::vector<uint8_t> storage;
    size_t size = 0;
  };

  std::optional<uint64_t> read(const WalkTarget& target, ProcessAddress address);

  Unwinder& unwinder_;
  std::vector<Piece> pieces_;
  size_t pieces_used_ = 0;
};

}  // namespace prof
