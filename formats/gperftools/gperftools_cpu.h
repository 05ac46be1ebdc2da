// The binary files that gperftools' CPU profiler writes for CPUPROFILE.
#pragma once

#include "core/profile/profile.h"

namespace prof {

bool is_gperftools_cpu(std::string_view bytes);

/// The profile still `needs_names`. Throws Error.
Profile read_gperftools_cpu(std::string_view bytes);

}  // namespace prof
