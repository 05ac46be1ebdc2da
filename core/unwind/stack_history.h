// The chains of callers that one thread has been seen in, for completing a stack that was cut short.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/unwind/walk.h"

namespace prof {

/// A frame is known by its pc and its stack pointer together, so each level of a recursion is a frame of its own.
class StackHistory {
 public:
  enum class Join : uint8_t {
    kUnknown,    ///< The outermost frames have not been seen in this order.
    kAmbiguous,  ///< They have, and under more than one chain of callers.
    kUnique,
  };

  /// `frames` is a whole stack. Returns the highest stack pointer of those that had another caller when they were last
  /// seen; 0 if none had.
  uint64_t remember(std::span<const Frame> frames);

  /// Looks up the outermost of `frames`. For kUnique, `callers` gets the frames beyond them, innermost first.
  Join callers_of(std::span<const Frame> frames, const AddressSpace& space, std::vector<Frame>& callers) const;

 private:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Link {
    Key caller;                      ///< The latest. All zero for a thread's first frame.
    std::optional<uint32_t> module;  ///< Its id.
    bool is_return_address = true;
    bool has_other_callers = false;
  };

  static Key key_of(const Frame& frame) { return {frame.pc.value, frame.sp}; }

  absl::flat_hash_map<Key, Link> links_;
  std::vector<Key> previous_;  ///< The stack last remembered, root first. What the next shares with it is no news.
};

}  // namespace prof
