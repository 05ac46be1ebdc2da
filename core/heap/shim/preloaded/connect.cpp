#include "core/heap/shim/preloaded/connect.h"

#include <sys/auxv.h>

#include <cstring>

#include "core/base/clock.h"
#include "core/heap/shim/kernel.h"
#include "core/heap/shim/preloaded/next_definition.h"
#include "core/heap/shim/writer.h"

namespace prof::shim {
namespace {

/// Of the process's time namespace. The file begins with "monotonic SECONDS NANOSECONDS".
Nanoseconds read_clock_offset() {
  std::array<char, 64> text{};
  const long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  syscall(SYS_read, fd, text.data(), text.size() - 1);
  syscall(SYS_close, fd);
  const char* next = text.data();
  const auto number = [&] {  // strtoll needs the locale, which libc has not set up yet.
    while (*next != '\0' && *next != ' ') ++next;
    while (*next == ' ') ++next;
    const bool is_negative = *next == '-';
    int64_t value = 0;
    for (next += is_negative ? 1 : 0; *next >= '0' && *next <= '9'; ++next) value = 10 * value + (*next - '0');
    return is_negative ? -value : value;
  };
  const int64_t seconds = number();
  return seconds * kSecond + number();
}

wire::Ring* map_ring(const char* setting) {
  uint64_t identity = 0;
  for (; *setting != ':' && *setting != '\0'; ++setting)
    identity = identity << 4 | static_cast<uint64_t>(*setting - (*setting > '9' ? 'a' - 10 : '0'));
  // If prof has gone, its pid and descriptor may by now be anything.
  struct stat status {};
  if (*setting++ != ':' || !read_status(setting, status) || status.st_size != sizeof(wire::Ring)) return nullptr;
  const long fd = syscall(SYS_openat, AT_FDCWD, setting, O_RDWR | O_CLOEXEC);
  if (fd < 0) return nullptr;
  auto* mapped = static_cast<wire::Ring*>(map_memory(0, sizeof(wire::Ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd));
  syscall(SYS_close, fd);
  if (mapped == nullptr) return nullptr;
  // In another namespace this process does not know its pid as prof knows it.
  const uint64_t pid_namespace = read_status("/proc/self/ns/pid", status) ? status.st_ino : 0;
  if (mapped->identity == identity && mapped->pid_namespace == pid_namespace) {
    syscall(SYS_madvise, mapped, sizeof(wire::Ring), MADV_DONTDUMP);
    return mapped;
  }
  syscall(SYS_munmap, mapped, sizeof(wire::Ring));
  return nullptr;
}

}  // namespace

void connect(char** environment) {
  const size_t length = std::strlen(wire::kVariable);
  wire::Ring* ring = nullptr;
  for (; *environment != nullptr && ring == nullptr; ++environment) {
    if (std::strncmp(*environment, wire::kVariable, length) == 0 && (*environment)[length] == '=')
      ring = map_ring(*environment + length + 1);
  }
  if (ring == nullptr) return;
  for (const char* name : {"__vdso_clock_gettime", "__kernel_clock_gettime"}) {
    if (void* clock = first_definition_of(name)) connection.clock = reinterpret_cast<decltype(connection.clock)>(clock);
  }
  connection.lead_over_prof = read_clock_offset() - ring->clock_offset;
  connection.main_stack_top = getauxval(AT_RANDOM);  // These bytes lie above the first frame.
  connection.ring = ring;
}

}  // namespace prof::shim
