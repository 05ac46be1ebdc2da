// One sample of every thread of some processes, got with as little disturbance as will give a whole stack.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/thread_facts.h"
#include "core/record/pipeline.h"

namespace prof {

/// Throws Error if one of the first `needed` processes may not be read, or none may.
FactsByTid dump_threads(std::span<const int32_t> pids, size_t needed, bool may_stop, Pipeline& pipeline,
                        ModuleTable& modules, Warnings& warnings);

}  // namespace prof
