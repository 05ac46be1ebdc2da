// The shim's system calls. They bypass libc's wrappers, which are points of cancellation and may be interposed.
#pragma once

#include <sys/mman.h>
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
