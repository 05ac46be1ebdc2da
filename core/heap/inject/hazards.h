// What in a process would make it unsafe to put the agent there.
#pragma once

#include <cstdint>

namespace prof {

/// Throws Error, with the reason, if the agent or the putting of it there might harm the process. It changes nothing,
/// but may stop the process to look.
void refuse_if_hazardous(int32_t pid);

}  // namespace prof
