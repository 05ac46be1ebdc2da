// Spares the copying of what lies above a thread's first frame. For a process's first thread that is its arguments, its
// environment and up to 8 KiB of random padding; for another, whatever is mapped next, up to the whole snapshot.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/source/events.h"

namespace prof {

class StackTrimmer {
 public:
  /// `stack_pointer_word` is that register's place in a sample.
  explicit StackTrimmer(size_t stack_pointer_word) : stack_pointer_word_(stack_pointer_word) {}

  /// It must see all events, in order.
  void apply(Event& event);

 private:
  struct Known {
    int samples = 0;
    uint64_t top = 0;  ///< No stack of the thread reaches across it.
  };

  void trim(const SampleEvent& sample, Snapshot& snapshot);

  size_t stack_pointer_word_;
  absl::flat_hash_map<int32_t, Known> threads_;
};

}  // namespace prof
