// Files that prof can make again, under XDG_CACHE_HOME. Failing to read or write one is never an error.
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

/// Puts a library where other programs can load it, now and long after prof has ended, and where no other user can
/// replace it. Root's goes under /var/cache, since its programs may change their user. `folder` is new for each
/// `content`. Gives the path; empty if there is no such place.
std::string publish_library(const std::string& folder, const std::string& name, Bytes content);

}  // namespace prof
