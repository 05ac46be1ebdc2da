// The shim's side of the ring. Nothing here takes a lock, allocates or unwinds.
#pragma once

#include "core/heap/wire.h"

namespace prof::shim {

/// Null while this process is not being profiled.
const wire::Ring* open_ring();

/// Maps the ring that the environment names, and says hello. Returns whether prof has answered with a `plan`.
bool connect(char** environment, const wire::Handlers& handlers, wire::Plan& plan);
void report_failed_plan();
void disconnect();

/// With the caller's registers and stack. False if it was lost, which is counted.
bool send_with_stack(wire::Kind kind, uint64_t address, uint64_t size);
void send_release(wire::Kind kind, uint64_t address, uint64_t size, int64_t time);
/// The time for a record. The process may be in another time namespace than prof.
int64_t profs_time();

}  // namespace prof::shim
