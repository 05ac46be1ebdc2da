#include "core/heap/shim/writer.h"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>

#include "captured_registers.h"  // In the folder of the CPU that is built for.
#include "core/base/clock.h"
#include "core/heap/shim/kernel.h"
#include "core/heap/shim/sampler.h"
#include "core/process/recipe_follower.h"

namespace prof::shim {
namespace {

using wire::Position;

void wake_reader() {
  if (connection.ring->doorbell.exchange(0) != 0) syscall(SYS_futex, &connection.ring->doorbell, FUTEX_WAKE, 1);
}

/// Bounds one wait for the reader. The clock starts again whenever the reader gets on.
class Patience {
 public:
  bool lasts() {
    const uint32_t mark = connection.ring->tail.load(std::memory_order_relaxed).slot + 1;
    if (deadline_ == 0 || mark != mark_) deadline_ = profs_time() + wire::kPatience;
    mark_ = mark;
    if (profs_time() > deadline_) connection.ring->stalled_at = mark;
    wake_reader();
    return connection.ring->stalled_at != mark && open_ring() != nullptr;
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

// The child of a vfork has its parent's memory, and must not leave its own id there.
void sign(wire::Slot::Record& record) {
  int32_t& noted = this_thread().tid;
  const bool is_known = fork_mark.pid != 0 && noted != 0;
  record.pid = is_known ? fork_mark.pid : static_cast<int32_t>(syscall(SYS_getpid));
  record.tid = is_known ? noted : static_cast<int32_t>(syscall(SYS_gettid));
  if (record.pid == fork_mark.pid) noted = record.tid;
}

/// Has no slot if the ring stays full.
Claim claim(wire::Slot::Record record) {
  const uint32_t bytes = (record.register_bytes + 8U * record.capture_words + record.stack_bytes + 63) & ~63U;
  // Half of the slots are kept for releases, whose loss does more harm.
  const uint32_t most_slots = bytes > 0 ? wire::kSlots / 2 : wire::kSlots;
  sign(record);
  for (Patience patience;;) {
    const Position tail = connection.ring->tail.load(std::memory_order_acquire);
    Position head = connection.ring->head.load(std::memory_order_relaxed);
    const uint32_t to_end = wire::kDataSize - head.data % wire::kDataSize;
    record.data = head.data + (bytes > to_end ? to_end : 0);
    const Position next{head.slot + 1, record.data + bytes};
    const Position used{next.slot - tail.slot, next.data - tail.data};
    if (used.slot > most_slots || used.data > wire::kDataSize) {
      if (!patience.lasts()) return {};
      const timespec pause = to_timespec(200 * kMicrosecond);
      syscall(SYS_nanosleep, &pause, nullptr);
    } else if (connection.ring->head.compare_exchange_weak(head, next, std::memory_order_relaxed)) {
      wire::Slot& slot = connection.ring->slots[head.slot % wire::kSlots];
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
  if (connection.main_stack_top - stack_pointer < kMainStackReach)
    return {connection.main_stack_top - stack_pointer, true};
  // A thread's descriptor lies at the top of its stack. This may also be a coroutine's stack that happens to be near.
  const uint64_t to_descriptor = thread_pointer() - stack_pointer;
  return {to_descriptor < 8 * wire::kLargestStack ? to_descriptor : kUnknownStackSize, false};
}

/// The kernel stops at the first page that cannot be read, where memcpy would crash. Even the first stack may hold a
/// fiber's guard page, so that is copied directly only where the system call is refused. The pages at an extent's two
/// ends are in use, and a shallow stack has none between them.
uint64_t copy_what_is_mapped(int32_t tid, uint64_t from, uint8_t* to, uint64_t size, StackExtent extent) {
  constexpr uint64_t kSmallestPage = 4096;
  const iovec local{to, size};
  const iovec remote{reinterpret_cast<void*>(from), size};
  const bool is_shallow = from % kSmallestPage + extent.size < 2 * kSmallestPage;
  const long copied = is_shallow ? 0 : syscall(SYS_process_vm_readv, tid, &local, 1L, &remote, 1L, 0L);
  if (copied > 0) return static_cast<uint64_t>(copied);
  if (!extent.is_main && !is_shallow) size = std::min(size, kSmallestPage - from % kSmallestPage);
  std::memcpy(to, remote.iov_base, size);
  return size;
}

bool await_plan(const Claim& hello, wire::Plan& plan) {
  const timespec pause = to_timespec(50 * kMillisecond);
  const Nanoseconds deadline = profs_time() + 10 * kSecond;  // While prof is at work, but far behind.
  Patience patience;
  for (uint32_t seen = 0; (seen = hello.slot->answered.load(std::memory_order_acquire)) != hello.number + 1;) {
    if (!patience.lasts() || profs_time() > deadline) return false;
    syscall(SYS_futex, &hello.slot->answered, FUTEX_WAIT, seen, &pause);
  }
  const uint32_t index = hello.slot->plan;
  if (index >= connection.ring->plans.size()) return false;
  plan = connection.ring->plans[index];
  // prof changes the number first when it reuses the place, so a copy that is torn shows here.
  std::atomic_thread_fence(std::memory_order_acquire);
  return connection.ring->plans[index].hello == hello.number;
}

/// Returns how many words the capture has, and writes up to `room` of them. Only an interpreter's stack pays for this
/// function's frame.
[[gnu::noinline]] uint16_t capture_frames(uint8_t* to, size_t room) {
  RecipeFollower<8, 256> follower(connection.recipe, 0, static_cast<int32_t>(syscall(SYS_gettid)), thread_pointer(),
                                  this_thread().hint);
  if (room == 0) return static_cast<uint16_t>(follower.size_with(follower.count_frames()) / sizeof(uint64_t));
  size_t size = 0;
  follower.copy(kMostCapturedFrames, [&](std::span<const uint64_t> row) {
    if (size + row.size() > room) return;
    std::memcpy(to + size * sizeof(uint64_t), row.data(), row.size_bytes());
    size += row.size();
  });
  return static_cast<uint16_t>(size);
}

}  // namespace

constinit wire::Connection connection{};

// Before glibc 2.31, its clock_gettime crashes until its constructor has run.
int64_t profs_time() {
  timespec time{};
  if (connection.clock == nullptr || connection.clock(CLOCK_MONOTONIC, &time) != 0)
    syscall(SYS_clock_gettime, long{CLOCK_MONOTONIC}, &time);
  return from_timespec(time) - connection.lead_over_prof;
}

bool ask_for_plan(wire::Kind kind, const wire::Handlers& handlers, wire::Plan& plan) {
  if (open_ring() == nullptr) return false;
  const Claim hello = claim({.time = profs_time(), .address = reinterpret_cast<uint64_t>(&handlers), .kind = kind});
  if (hello.slot == nullptr) return false;
  hello.publish();
  return await_plan(hello, plan);
}

bool send_with_stack(wire::Kind kind, uint64_t address, uint64_t size) {
  CapturedRegisters registers;
  registers.capture();
  const StackExtent extent = extent_above(registers.stack_pointer());
  const uint64_t wanted = std::min<uint64_t>(extent.size, std::min(connection.ring->stack_limit, wire::kLargestStack));
  const uint16_t capture_words = connection.recipe.mark == 0 ? 0 : capture_frames(nullptr, 0);
  const Claim taken = claim({.time = profs_time(),
                             .address = address,
                             .size = size,
                             .stack_bytes = static_cast<uint32_t>(wanted),
                             .register_bytes = sizeof registers,
                             .capture_words = capture_words,
                             .kind = kind});
  if (taken.slot == nullptr) {
    const wire::Wide chance = wire::chance_of(size, kind == wire::Kind::kAllocation ? connection.ring->interval : 1);
    connection.ring->lost_bytes += static_cast<uint64_t>(wire::kCertain * size / chance);
    connection.ring->lost_objects += static_cast<uint64_t>(wire::kCertain / chance);
    ++connection.ring->lost_allocations;
    return false;
  }
  wire::Slot::Record& record = taken.slot->record;
  const uint64_t bytes = sizeof registers + capture_words * sizeof(uint64_t) + wanted;
  uint8_t* data = &connection.ring->data[std::min<uint64_t>(record.data % wire::kDataSize, wire::kDataSize - bytes)];
  std::memcpy(data, &registers, sizeof registers);
  data += sizeof registers;
  if (capture_words > 0) {
    const uint16_t written = capture_frames(data, capture_words);
    record.capture_words = written;
    data += written * sizeof(uint64_t);
  }
  record.stack_bytes =
      static_cast<uint32_t>(copy_what_is_mapped(record.tid, registers.stack_pointer(), data, wanted, extent));
  record.is_cut = record.stack_bytes == wanted;
  taken.publish();
  return true;
}

void send_release(wire::Kind kind, uint64_t address, uint64_t size, int64_t time) {
  if (open_ring() == nullptr) return;
  const Claim taken = claim({.time = time, .address = address, .size = size, .kind = kind});
  if (taken.slot != nullptr) return taken.publish();
  ++connection.ring->lost_releases;
}

}  // namespace prof::shim
