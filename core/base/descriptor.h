// An owned file descriptor, and whole-file reads and writes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/clock.h"

namespace prof {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  /// False, with errno set, if a delayed write failed.
  bool close();

 private:
  int fd_ = -1;
};

/// Opens `path` for reading only if it is a regular file, so a FIFO or a device can neither block nor react.
Descriptor open_regular_file(const std::string& path);

/// Of the open file `fd`, or of `name` in that folder, since the Unix epoch. 0 if the file system does not tell.
Nanoseconds creation_time(int fd, const char* name = "");

/// A nameless in-memory file that holds `content`.
Descriptor memory_file(std::string_view content);

/// Reads to the end, or until more than `limit` bytes have come. Empty, with errno set, on failure.
std::optional<std::string> read_all(int fd, size_t limit = std::string::npos);
std::optional<std::string> read_file(const std::string& path);

/// False, with errno set, on failure.
bool write_all(int fd, std::string_view bytes);

/// Lifts the limit on open descriptors as far as the kernel lets this process.
void raise_descriptor_limit();
size_t descriptor_limit();

}  // namespace prof
