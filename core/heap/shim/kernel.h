// The shim's system calls. It has a `syscall` of its own, which leaves errno alone. libc's wrappers are points of
// cancellation and may be interposed, and the agent has no libc.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace prof::shim {

/// Null on failure.
inline void* map_memory(uint64_t address, uint64_t size, int protection, int flags, long fd = -1) {
  const long start = syscall(SYS_mmap, address, size, protection, flags, fd, 0L);
  return start == -1 ? nullptr : reinterpret_cast<void*>(start);
}

inline bool read_status(const char* path, struct stat& status) {
  return syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0L) == 0;
}

}  // namespace prof::shim
