// Opens the sampler that the plan asks for, or the best that the system allows.
#pragma once

#include <memory>

#include "core/process/target.h"
#include "core/record/plan.h"
#include "core/source/ptrace/interpreter_stops.h"

namespace prof {

/// Null unless BPF is wanted and allowed. Throws Error if the plan insists on it.
std::unique_ptr<Copier> load_copier(const Plan& plan);

/// Null only if no samples are wanted and perf_event is refused. If it cannot use `copier`, it resets that. Throws
/// Error.
std::unique_ptr<Sampler> open_sampler(const Plan& plan, std::unique_ptr<Copier>& copier, Recipes& recipes,
                                      ModuleTable& modules, Warnings& warnings);

/// Null if `sampler` captures interpreters' frames itself, or the plan allows no stops.
std::unique_ptr<InterpreterStops> stops_for_interpreters(const Plan& plan, Sampler& sampler, Recipes& recipes,
                                                         Warnings& warnings);

/// Sets `sampler` on the target. Returns the running processes that it has attached to, which for a cgroup that it
/// may not follow as a whole are those in it now. Throws Error.
std::vector<int32_t> aim_at(const Target& target, Sampler& sampler, const Plan& plan, Warnings& warnings);

}  // namespace prof
