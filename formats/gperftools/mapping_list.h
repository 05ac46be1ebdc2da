// The copy of /proc/PID/maps with which the files of jemalloc and gperftools end.
#pragma once

#include "core/profile/profile.h"
#include "formats/text_lines.h"

namespace prof {

/// Reads the rest of `lines`, and gives each location, which so far has only an address, its binary and a stand-in for
/// a name. The profile then `needs_names`.
void read_mapping_list(TextLines& lines, Profile& profile);

}  // namespace prof
