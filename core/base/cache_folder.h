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

/// What tells an open file from any other, and from itself once it has been written to. Empty if it is deleted.
std::string stamp_of(int descriptor);
std::string stamp_at(const std::string& path);
/// That of prof's own executable, for content that another build might make or read differently.
const std::string& own_stamp();

/// For content that is used where it is mapped.
template <class Item, size_t kExtent>
  requires std::has_unique_object_representations_v<Item>
Bytes bytes_of_items(std::span<Item, kExtent> items) {
  return {reinterpret_cast<const uint8_t*>(items.data()), items.size_bytes()};
}
/// `bytes` must be aligned for an item.
template <class Item>
std::span<const Item> items_in(Bytes bytes) {
  return {reinterpret_cast<const Item*>(bytes.data()), bytes.size() / sizeof(Item)};
}

/// Empty unless the file belongs to this user, was written with the same `identity`, and is intact.
std::optional<CachedFile> read_cached(const std::string& name, std::string_view identity);

/// Readable by this user alone, and replaced by rename. To stay within `limit`, the files that have gone unused for
/// longest are removed; one that would take over a quarter of it is not written.
void write_cached(const std::string& name, std::string_view identity, std::span<const Bytes> pieces,
                  uint64_t limit = kCacheLimit);

/// From now on write_cached() does nothing. Call it before there are other threads.
void leave_cache_unchanged();

/// Puts a library where other programs can load it, now and long after prof has ended, and where no other user can
/// replace it. Root's goes under /var/cache, since its programs may change their user. `folder` is new for each
/// `content`. Gives the path; empty if there is no such place.
std::string publish_library(const std::string& folder, const std::string& name, Bytes content);

}  // namespace prof
