// Finds the fields of the kernel's tasks in its description of its own types.
#pragma once

#include "core/source/bpf/chunk.h"

namespace prof {

/// That description takes longer to read than a short recording does to make, so the answer is kept until the next
/// boot. Throws Error.
TaskLayout find_task_layout();

}  // namespace prof
