// How a walk gets help from what reads a runtime's own tables.
#pragma once

#include "core/unwind/cursor.h"

namespace prof {

/// For one process image. `time` is always that of the sample, and the process has run on since.
class RuntimeFrames {
 public:
  /// A frame that a walk has just reached.
  struct Position {
    Cursor& cursor;
    std::span<const Frame> callees;  ///< Leaf first.
    bool is_return_address = false;
    const Registers& sampled;  ///< The leaf's.
    const StackMemory& stack;
    Nanoseconds time = 0;
  };

  /// For code in no file, and for a leaf whose file has no CFI for it. Empty leaves the frame to the walker's own
  /// means. Every call gets the same `rules`.
  virtual std::optional<Site> site_of(const Position& /*position*/, RuleSet& /*rules*/) { return std::nullopt; }
  /// Sets `managed` and `is_interpreted` in those of a finished walk's frames that are the runtime's.
  virtual void name(std::span<Frame> frames, const Registers& sampled, const StackMemory& stack, Nanoseconds time) = 0;
  virtual ~RuntimeFrames() = default;
};

}  // namespace prof
