// Opens the sampler that the plan asks for, or the best that the system allows.
#pragma once

#include <memory>

#include "core/process/target.h"
#include "core/record/plan.h"

namespace prof {

/// Null only if no samples are wanted and perf_event is refused. Throws Error.
std::unique_ptr<Sampler> open_sampler(const Plan& plan, ModuleTable& modules, Warnings& warnings);

/// Sets `sampler` on the target. Returns the running processes that it has attached to, which for a cgroup that it
/// may not follow as a whole are those in it now. Throws Error.
std::vector<int32_t> aim_at(const Target& target, Sampler& sampler, const Plan& plan, Warnings& warnings);

}  // namespace prof
