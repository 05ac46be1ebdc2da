// The limits that `ulimit` sets: working within them, and naming the one that has stopped the work. None is changed
// here, so a command inherits the user's own.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "core/base/clock.h"

namespace prof {

/// Gives `work`, and all threads that are started later, stacks that do not depend on `ulimit -s`. It must not throw.
int run_with_ample_stacks(const std::function<int()>& work);

/// Makes a write beyond `ulimit -f` fail, where it would have ended prof.
void survive_file_size_limit();

/// Whether that much more can be had. For work in a library that ends the process when it cannot.
bool has_memory_for(size_t bytes);

/// Arranges for one line and that exit status just before the kernel would kill prof for its CPU time.
void exit_at_cpu_limit(int status);
/// Whether so much of that time is gone that the rest is needed to write a profile.
bool is_short_of_cpu_time();

/// The limit on descriptors or memory that prof is at or has come close to, as in "ulimit -n"; empty if there is none.
std::string tight_limit();

/// One line with the cause and the fix, also for the standard library's failures to get memory or a thread.
std::string explain(const std::exception& failure);

}  // namespace prof
