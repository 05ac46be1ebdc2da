#include "jit/files/tailed_file.h"

#include <unistd.h>

#include <array>

namespace prof {
namespace {

constexpr uint64_t kLargestFile = uint64_t{8} << 30;
constexpr size_t kComparedBytes = 128;

}  // namespace

bool TailedFile::is_too_large() const { return offset_ >= kLargestFile; }

bool TailedFile::is_rewritten() const {
  std::array<char, kComparedBytes> now;
  const ssize_t count = pread(fd(), now.data(), last_bytes_.size(), static_cast<off_t>(offset_ - last_bytes_.size()));
  return count >= 0 && std::string_view(now.data(), static_cast<size_t>(count)) != last_bytes_;
}

void TailedFile::read_new(absl::FunctionRef<void(std::string_view)> take, absl::FunctionRef<void()> restart) {
  if (offset_ > 0 && is_rewritten()) {
    offset_ = 0;
    last_bytes_.clear();
    restart();
  }
  // Only as far as it reaches now, so that a fast writer cannot keep the reader here.
  const uint64_t end = std::min(static_cast<uint64_t>(std::max<off_t>(lseek(fd(), 0, SEEK_END), 0)), kLargestFile);
  std::array<char, 65536> chunk;
  for (ssize_t count = 0;
       offset_ < end && (count = pread(fd(), chunk.data(), chunk.size(), static_cast<off_t>(offset_))) > 0;) {
    const std::string_view bytes(chunk.data(), static_cast<size_t>(count));
    offset_ += bytes.size();
    last_bytes_ = bytes.substr(bytes.size() - std::min(bytes.size(), kComparedBytes));
    take(bytes);
  }
}

}  // namespace prof
