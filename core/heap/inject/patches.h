// Writes the jumps over a running process's allocator functions, and takes them away again.
//
// They are listed in the agent before they are written, so that any prof can take them away. Each is one write, and
// does no harm without the others.
#pragma once

#include "core/heap/heap_ring.h"
#include "core/heap/inject/stopped_process.h"

namespace prof {

/// Those that have ever been written for the agent at `agent`.
std::vector<wire::Patch> listed_patches(int32_t tid, ProcessAddress agent);

/// False if a thread is in the way. `patches` are those of `plan`. Throws Error.
bool apply_patches(StoppedProcess& process, ProcessAddress agent, const wire::Plan& plan,
                   std::span<const wire::Patch> patches);

/// From every process that has the agent and `ring`, the children that they have forked included. Returns why, for each
/// that still has them.
std::vector<std::string> remove_all_patches(const HeapRing& ring);

}  // namespace prof
