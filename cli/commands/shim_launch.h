// Starting a command with the heap shim preloaded.
#pragma once

#include "core/heap/heap_ring.h"
#include "core/process/command.h"

namespace prof {

/// Adds to the command's environment. Throws Error if the shim is missing, or the program would refuse it.
void preload_shim(Command::Options& command, const HeapRing& ring);

}  // namespace prof
