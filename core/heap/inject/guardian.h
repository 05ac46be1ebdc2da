// A process that takes prof's patches out of its targets if prof is killed before it can.
#pragma once

#include "core/heap/heap_ring.h"

namespace prof {

/// The targets are safe without it, and only pay a few jumps for each allocation.
class Guardian {
 public:
  /// Make it before any thread.
  explicit Guardian(HeapRing& ring);
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  /// It is ended, and does nothing.
  ~Guardian();

 private:
  Descriptor lifeline_;
  int32_t pid_ = -1;
};

}  // namespace prof
