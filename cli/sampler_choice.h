// Opens the sampler that the options ask for, or the best that the system allows.
#pragma once

#include <memory>

#include "cli/record_options.h"

namespace prof {

/// Null only if no samples are wanted and perf_event is refused. Throws Error.
std::unique_ptr<Sampler> open_sampler(const RecordOptions& options, ModuleTable& modules, Warnings& warnings);

}  // namespace prof
