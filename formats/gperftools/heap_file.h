// The text files that jemalloc's and gperftools' own heap profilers write.
#pragma once

#include "core/profile/profile.h"

namespace prof {

bool is_heap_file(std::string_view text);

/// The values are unbiased. The profile still `needs_names`. Throws Error.
Profile read_heap_file(std::string_view text);

}  // namespace prof
