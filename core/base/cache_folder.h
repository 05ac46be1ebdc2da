// Files that only save time, under XDG_CACHE_HOME. Failing to read or write one is never an error.
#pragma once

#include <span>
#include <string>

#include "core/base/byte_reader.h"
#include "core/base/mapped_region.h"

namespace prof {

/// Empty unless the file exists and belongs to this user.
MappedRegion read_cached(const std::string& name);

/// Readable by this user alone, and replaced by rename.
void write_cached(const std::string& name, std::span<const Bytes> pieces);

}  // namespace prof
