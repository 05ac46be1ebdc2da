// The shim's system calls. They bypass libc's wrappers, which are points of cancellation and may be interposed.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "core/base/clock.h"

namespace prof::shim {

/// Null on failure.
inline void* map_memory(uint64_t address, uint64_t size, int protection, int flags, long fd = -1) {
  const long start = syscall(SYS_mmap, address, size, protection, flags, fd, 0L);
  return start == -1 ? nullptr : reinterpret_cast<void*>(start);
}

/// Call it while there is one thread.
void find_clock();
/// In place of prof's own. Before glibc 2.31, clock_gettime crashes until libc's constructor has run.
Nanoseconds now();

inline bool read_status(const char* path, struct stat& status) {
  return syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0L) == 0;
}

/// The program's errno is the same after this object's life as before.
class ErrnoKeeper {
 public:
  ErrnoKeeper() = default;
  ErrnoKeeper(const ErrnoKeeper&) = delete;
  ErrnoKeeper& operator=(const ErrnoKeeper&) = delete;
  ~ErrnoKeeper() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace prof::shim
