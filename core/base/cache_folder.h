// Files that only save time, under XDG_CACHE_HOME. Failing to read or write one is never an error.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/base/byte_reader.h"
#include "core/base/mapped_region.h"

namespace prof {

constexpr uint64_t kCacheLimit = 256 << 20;

struct CachedFile {
  MappedRegion region;
  Bytes content;  ///< At the start of the region.
};

/// Empty unless the file belongs to this user, was written with the same `identity`, and is intact.
std::optional<CachedFile> read_cached(const std::string& name, std::string_view identity);

/// Readable by this user alone, and replaced by rename. To stay within `limit`, the files that have gone unused for
/// longest are removed; one that would take over a quarter of it is not written.
void write_cached(const std::string& name, std::string_view identity, std::span<const Bytes> pieces,
                  uint64_t limit = kCacheLimit);

}  // namespace prof
