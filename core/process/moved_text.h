// Programs copy their text to huge pages at the same address. That text is still the file's.
#pragma once

#include "core/process/address_space.h"

namespace prof {

/// Whether `range`, which starts in `old` and has been mapped anew, holds the same code. `pid` is 0 for a past process.
bool is_still_text_of(const Mapping& old, ProcessRange range, int32_t pid);

/// The mapping of `neighbour.moved_text`, if that is text of `module`; otherwise one with an empty range.
Mapping resolve_moved_text(const MappedFile& neighbour, const Module& module);

}  // namespace prof
