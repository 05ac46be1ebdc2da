// The calls in Maglev's code in V8 13.6, which has no source positions. What a deoptimization at a call would restore
// tells which functions are running there, and at which bytecodes.
#pragma once

#include "jit/runtimes/node/objects.h"

namespace prof::node {

struct Safepoint {
  uint32_t return_offset = 0;
  uint32_t point = 0;  ///< Its number in the deoptimization data.
  uint32_t frame = 0;  ///< For its reader to keep an id in ManagedFrames.
};

/// From the table at `address`, those that are points of deoptimization. In ascending order.
std::vector<Safepoint> read_safepoints(RemoteMemory& memory, ProcessAddress address);

struct RestoredFrame {
  int32_t bytecode_offset = 0;
  uint32_t literal = 0;  ///< Where its function is among the code's literals.
};

/// Outermost first. Empty if they cannot all be read.
std::vector<RestoredFrame> frames_restored_at(const Objects& objects, Tagged deoptimization_data, uint32_t point);

}  // namespace prof::node
