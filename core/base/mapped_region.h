// An owned memory mapping.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace prof {

class MappedRegion {
 public:
  MappedRegion() = default;
  MappedRegion(MappedRegion&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedRegion& operator=(MappedRegion&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  MappedRegion(const MappedRegion&) = delete;
  MappedRegion& operator=(const MappedRegion&) = delete;
  ~MappedRegion();

  // Each of these gives an empty region, with errno set, on failure.

  /// Someone may truncate the file later. From the first call on, a read of any mapped page that has lost its file
  /// gives zeros instead of SIGBUS; that covers libelf's own mappings too.
  static MappedRegion read_only(int fd, size_t size);
  static MappedRegion shared(int fd, size_t size);
  /// Zeroed memory that costs nothing until it is touched.
  static MappedRegion anonymous(size_t size);
  /// Moves the parts, without copying, so that each starts at the page after the last.
  static MappedRegion joined(std::vector<MappedRegion> parts);

  std::span<uint8_t> bytes() const { return bytes_; }
  explicit operator bool() const { return !bytes_.empty(); }

 private:
  MappedRegion(int fd, size_t size, int protection, int flags);

  std::span<uint8_t> bytes_;
};

/// Takes the pages of `bytes`, which are in a read_only() region, out of this process until they are next read.
void give_back(std::span<const uint8_t> bytes);

size_t page_size();
size_t in_whole_pages(size_t size);

}  // namespace prof
