// The perf_event_open system call, and what its refusals mean.
#pragma once

#include <linux/perf_event.h>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace prof {

/// Disabled, on CLOCK_MONOTONIC and for user mode only: what anyone who may use perf_event at all may open.
perf_event_attr base_attributes(uint32_t type, uint64_t config);

/// Closed, with errno set, on failure. A `tid` of 0 is the calling thread.
Descriptor open_perf_event(const perf_event_attr& attributes, int32_t tid, int cpu);

/// The same for all that runs on `cpu`, or for the part of it that is in `cgroup`, if that is open.
Descriptor open_cpu_event(const perf_event_attr& attributes, const Descriptor& cgroup, int cpu);

/// The true cause of a failure to open an event on `pid`, or on prof itself if that is 0.
Error explain_refusal(int error, int32_t pid);

}  // namespace prof
