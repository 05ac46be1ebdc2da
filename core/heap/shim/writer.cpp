#include "core/heap/shim/writer.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "captured_registers.h"  // In the folder of the CPU that is built for.
#include "core/heap/shim/kernel.h"

namespace prof::shim {
namespace {

using wire::Position;

wire::Ring* ring = nullptr;
uint64_t main_stack_top = 0;
Nanoseconds lead_over_prof = 0;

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

void wake_reader() {
  if (ring->doorbell.exchange(0) != 0) syscall(SYS_futex, &ring->doorbell, FUTEX_WAKE, 1);
}

/// Bounds one wait for the reader. The clock starts again whenever the reader gets on.
class Patience {
 public:
  bool lasts() {
    const uint32_t mark = ring->tail.load(std::memory_order_relaxed).slot + 1;
    if (deadline_ == 0 || mark != mark_) deadline_ = now() + wire::kPatience;
    mark_ = mark;
    if (now() > deadline_) ring->stalled_at = mark;
    wake_reader();
    return ring->stalled_at != mark && ring->is_closed == 0;
  }

 private:
  uint32_t mark_ = 0;
  Nanoseconds deadline_ = 0;
};

struct Claim {
  wire::Slot* slot = nullptr;
  uint32_t number = 0;

  void publish() const { slot->state.store(wire::Slot::ready(number), std::memory_order_release); }
};

/// Has no slot if the ring stays full.
Claim claim(wire::Slot::Record record) {
  const uint32_t bytes = (record.register_bytes + record.stack_bytes + 63) & ~63U;
  // Half of the slots are kept for releases, whose loss does more harm.
  const uint32_t most_slots = bytes > 0 ? wire::kSlots / 2 : wire::kSlots;
  record.pid = static_cast<int32_t>(syscall(SYS_getpid));
  record.tid = static_cast<int32_t>(syscall(SYS_gettid));
  for (Patience patience;;) {
    const Position tail = ring->tail.load(std::memory_order_acquire);
    Position head = ring->head.load(std::memory_order_relaxed);
    const uint32_t to_end = wire::kDataSize - head.data % wire::kDataSize;
    record.data = head.data + (bytes > to_end ? to_end : 0);
    const Position next{head.slot + 1, record.data + bytes};
    const Position used{next.slot - tail.slot, next.data - tail.data};
    if (used.slot > most_slots || used.data > wire::kDataSize) {
      if (!patience.lasts()) return {};
      const timespec pause = to_timespec(200 * kMicrosecond);
      syscall(SYS_nanosleep, &pause, nullptr);
    } else if (ring->head.compare_exchange_weak(head, next, std::memory_order_relaxed)) {
      wire::Slot& slot = ring->slots[head.slot % wire::kSlots];
      slot.record = record;
      slot.state.store(wire::Slot::claimed(head.slot), std::memory_order_release);
      if (used.slot > wire::kSlots / 8 || used.data > wire::kDataSize / 4) wake_reader();
      return {&slot, head.slot};
    }
  }
}

struct StackExtent {
  uint64_t size = 0;
  bool is_main = false;
};

StackExtent extent_above(uint64_t stack_pointer) {
  // The kernel keeps other mappings further than this from the top of the first stack.
  constexpr uint64_t kMainStackReach = 64 << 20;
  constexpr uint64_t kUnknownStackSize = 128 << 10;
  if (main_stack_top - stack_pointer < kMainStackReach) return {main_stack_top - stack_pointer, true};
  // A thread's descriptor lies at the top of its stack. This may also be a coroutine's stack that happens to be near.
  const uint64_t to_descriptor = reinterpret_cast<uint64_t>(pthread_self()) - stack_pointer;
  return {to_descriptor < 8 * wire::kLargestStack ? to_descriptor : kUnknownStackSize, false};
}

/// The kernel stops at the first page that cannot be read, where memcpy would crash. Even the first stack may hold a
/// fiber's guard page, so that is copied directly only where the system call is refused.
uint64_t copy_what_is_mapped(int32_t tid, uint64_t from, uint8_t* to, uint64_t size, bool is_main) {
  constexpr uint64_t kSmallestPage = 4096;
  const iovec local{to, size};
  const iovec remote{reinterpret_cast<void*>(from), size};
  const long copied = syscall(SYS_process_vm_readv, tid, &local, 1L, &remote, 1L, 0L);
  if (copied > 0) return static_cast<uint64_t>(copied);
  if (!is_main) size = std::min(size, kSmallestPage - from % kSmallestPage);
  std::memcpy(to, remote.iov_base, size);
  return size;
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

bool await_plan(const Claim& hello, wire::Plan& plan) {
  const timespec pause = to_timespec(50 * kMillisecond);
  const Nanoseconds deadline = now() + 10 * kSecond;  // While prof is at work, but far behind.
  Patience patience;
  for (uint32_t seen = 0; (seen = hello.slot->answered.load(std::memory_order_acquire)) != hello.number + 1;) {
    if (!patience.lasts() || now() > deadline) return false;
    syscall(SYS_futex, &hello.slot->answered, FUTEX_WAIT, seen, &pause);
  }
  const uint32_t index = hello.slot->plan;
  if (index >= ring->plans.size()) return false;
  plan = ring->plans[index];
  // prof changes the number first when it reuses the place, so a copy that is torn shows here.
  std::atomic_thread_fence(std::memory_order_acquire);
  return ring->plans[index].hello == hello.number;
}

}  // namespace

int64_t profs_time() { return now() - lead_over_prof; }

const wire::Ring* open_ring() {
  return ring != nullptr && ring->is_closed.load(std::memory_order_relaxed) == 0 ? ring : nullptr;
}

bool connect(char** environment, const wire::Handlers& handlers, wire::Plan& plan) {
  const size_t length = std::strlen(wire::kVariable);
  for (; *environment != nullptr && ring == nullptr; ++environment) {
    if (std::strncmp(*environment, wire::kVariable, length) == 0 && (*environment)[length] == '=')
      ring = map_ring(*environment + length + 1);
  }
  if (open_ring() == nullptr) return false;
  lead_over_prof = read_clock_offset() - ring->clock_offset;
  main_stack_top = getauxval(AT_RANDOM);  // These bytes lie above the first frame.
  const Claim hello =
      claim({.time = profs_time(), .address = reinterpret_cast<uint64_t>(&handlers), .kind = wire::Kind::kHello});
  if (hello.slot == nullptr) return false;
  hello.publish();
  return await_plan(hello, plan);
}

void disconnect() { ring = nullptr; }

void report_failed_plan() { ++ring->failed_plans; }

bool send_with_stack(wire::Kind kind, uint64_t address, uint64_t size) {
  CapturedRegisters registers;
  registers.capture();
  const StackExtent extent = extent_above(registers.stack_pointer());
  const uint64_t wanted = std::min<uint64_t>(extent.size, std::min(ring->stack_limit, wire::kLargestStack));
  const Claim taken = claim({.time = profs_time(),
                             .address = address,
                             .size = size,
                             .register_bytes = sizeof registers,
                             .stack_bytes = static_cast<uint32_t>(wanted),
                             .kind = kind});
  if (taken.slot == nullptr) {
    const double objects = kind != wire::Kind::kAllocation ? 1 : 1 / wire::chance_of(size, ring->interval);
    ring->lost_bytes += static_cast<uint64_t>(objects * static_cast<double>(size));
    ring->lost_objects += static_cast<uint64_t>(objects);
    ++ring->lost_allocations;
    return false;
  }
  wire::Slot::Record& record = taken.slot->record;
  uint8_t* data =
      &ring->data[std::min<uint64_t>(record.data % wire::kDataSize, wire::kDataSize - sizeof registers - wanted)];
  std::memcpy(data, &registers, sizeof registers);
  data += sizeof registers;
  record.stack_bytes =
      static_cast<uint32_t>(copy_what_is_mapped(record.tid, registers.stack_pointer(), data, wanted, extent.is_main));
  record.is_cut = record.stack_bytes == wanted;
  taken.publish();
  return true;
}

void send_release(wire::Kind kind, uint64_t address, uint64_t size, int64_t time) {
  if (open_ring() == nullptr) return;
  const Claim taken = claim({.time = time, .address = address, .size = size, .kind = kind});
  if (taken.slot != nullptr) return taken.publish();
  ++ring->lost_releases;
}

}  // namespace prof::shim
