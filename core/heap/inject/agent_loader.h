// Maps the agent and the ring into a stopped process, with neither its loader nor its allocator.
#pragma once

#include "core/heap/heap_ring.h"
#include "core/heap/inject/borrowed_thread.h"

namespace prof {

/// Returns where the agent is. If it is there already, at `known`, only its ring is replaced. Throws Error.
ProcessAddress load_agent(StoppedProcess& process, BorrowedThread& thread, const HeapRing& ring,
                          std::optional<ProcessAddress> known);

/// Maps a region for stubs. False if the place has been taken.
bool map_stub_region(BorrowedThread& thread, ProcessAddress start);

}  // namespace prof
