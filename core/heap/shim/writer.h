// The shim's side of the ring. Nothing here takes a lock, allocates or unwinds.
#pragma once

#include "core/heap/wire.h"

namespace prof::shim {

[[gnu::visibility("hidden")]] extern wire::Connection connection asm("prof_connection");

/// Null while this process is not being profiled.
inline wire::Ring* open_ring() {
  wire::Ring* ring = connection.ring;
  return ring != nullptr && wire::Ring::is_open(ring->reader.load(std::memory_order_relaxed)) ? ring : nullptr;
}

/// Sends a hello, or the like. Returns whether prof has answered with a `plan`.
bool ask_for_plan(wire::Kind kind, const wire::Handlers& handlers, wire::Plan& plan);

/// With the caller's registers and stack. False if it was lost, which is counted.
bool send_with_stack(wire::Kind kind, uint64_t address, uint64_t size);
void send_release(wire::Kind kind, uint64_t address, uint64_t size, int64_t time);
/// The time for a record. The process may be in another time namespace than prof.
int64_t profs_time();

}  // namespace prof::shim
