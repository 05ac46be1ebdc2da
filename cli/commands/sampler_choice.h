// Opens the sampler that the options ask for, or the best that the system allows.
#pragma once

#include <memory>

#include "cli/options/record_options.h"
#include "core/process/target.h"

namespace prof {

/// Null only if no samples are wanted and perf_event is refused. Throws Error.
std::unique_ptr<Sampler> open_sampler(const RecordOptions& options, ModuleTable& modules, Warnings& warnings);

/// Sets `sampler` on the target. Returns the running processes that it has attached to, which for a cgroup that it
/// may not follow as a whole are those in it now. Throws Error.
std::vector<int32_t> aim(Sampler& sampler, const Target& target, const RecordOptions& options, Warnings& warnings);

}  // namespace prof
