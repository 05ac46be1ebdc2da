// Switches a running .NET's perf map and jitdump on through its diagnostics socket, and off again.
#pragma once

#include "jit/runtimes/map_requests.h"

namespace prof::dotnet {

/// As Runtime::map_requests.
std::unique_ptr<MapRequests> diagnostics_requests(Nanoseconds born);

/// Whether its socket is there for this user to connect to.
bool is_listening(const ProcessView& process);
/// By a signal, so that it cannot answer.
bool is_stopped(const ProcessView& process);

}  // namespace prof::dotnet
