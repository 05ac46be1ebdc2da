// Has jcmd ask a JVM for its perf map: at once, then at growing intervals, and a last time.
#pragma once

#include "jit/runtimes/map_requests.h"

namespace prof::java {

/// As Runtime::map_requests.
std::unique_ptr<MapRequests> jcmd_requests(Nanoseconds born);

/// By its arguments and its environment, and the files of options that they name.
bool refuses_attachment(const ProcessView& process);

}  // namespace prof::java
