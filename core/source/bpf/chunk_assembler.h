// Joins the chunks that the BPF program has written into one CPU's ring to the sample that follows them.
#pragma once

#include <vector>

#include "core/source/events.h"

namespace prof {

class ChunkAssembler {
 public:
  /// A chunk's header, and then its bytes.
  void add(Bytes chunk);
  /// Records have been lost, so the next sample may not be the one that the chunks so far belong to.
  void interrupt() { state_ = State::kEmpty; }
  /// Gives `snapshot` what was copied, which lasts until the next call of add(); or marks it as dropped.
  void complete(Snapshot& snapshot, uint64_t stack_pointer);

 private:
  enum class State : uint8_t { kEmpty, kUnderWay, kComplete };
  struct Piece {
    uint64_t address = 0;
    size_t size = 0;
  };

  State state_ = State::kEmpty;
  bool stack_goes_on_ = false;
  std::vector<Piece> pieces_;
  std::vector<uint8_t> bytes_;  ///< Of all the pieces, end to end.
  std::vector<uint8_t> rows_;
  std::vector<uint8_t> elsewhere_;
};

}  // namespace prof
