// One sample of every thread of some processes, got with as little disturbance as will give a whole stack.
#pragma once

#include "core/base/warnings.h"
#include "core/record/pipeline.h"

namespace prof {

/// Returns each thread's state, as `ps` shows it. Throws Error if a process may not be read.
std::map<int32_t, char> dump_threads(std::span<const int32_t> pids, bool may_stop, Pipeline& pipeline,
                                     Warnings& warnings);

}  // namespace prof
