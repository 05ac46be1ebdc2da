#include "core/base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace prof {

bool Descriptor::close() { return fd_ < 0 || ::close(std::exchange(fd_, -1)) == 0; }

Descriptor open_regular_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  if (S_ISREG(status.st_mode)) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (!file || (fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode))) return file;
  }
  errno = EINVAL;
  return {};
}

Nanoseconds creation_time(int fd, const char* name) {
  struct statx status {};
  const bool is_known =
      statx(fd, name, AT_EMPTY_PATH, STATX_BTIME, &status) == 0 && (status.stx_mask & STATX_BTIME) != 0;
  return is_known ? from_timespec({status.stx_btime.tv_sec, status.stx_btime.tv_nsec}) : 0;
}

Descriptor memory_file(std::string_view content) {
  Descriptor file(memfd_create("prof", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content)) return {};
  return file;
}

std::optional<std::string> read_all(int fd, size_t limit) {
  std::string content;
  std::array<char, 65536> chunk;
  while (content.size() <= limit) {
    const ssize_t count = read(fd, chunk.data(), chunk.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) content.append(chunk.data(), static_cast<size_t>(count));
  }
  return content;
}

std::optional<std::string> read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get()) : std::nullopt;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {  // The target shares our streams, and may have made them non-blocking.
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

size_t descriptor_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 0;
}

void raise_descriptor_limit() {
  constexpr rlim_t kKernelDefaultCeiling = 1 << 20;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const rlimit privileged{kKernelDefaultCeiling, kKernelDefaultCeiling};
  if (limit.rlim_max < kKernelDefaultCeiling && setrlimit(RLIMIT_NOFILE, &privileged) == 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace prof
