#include "core/heap/heap_ring.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/process/living_thread.h"
#include "core/process/time_namespace.h"

namespace prof {

HeapRing::HeapRing(const HeapOptions& options)
    : identity_(static_cast<uint64_t>(now(CLOCK_REALTIME))), name_(fmt::format("prof-heap-{:x}", identity_)) {
  file_ = Descriptor(memfd_create(name_.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file_ && ftruncate(file_.get(), sizeof(wire::Ring)) == 0 &&
      fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) {
    memory_ = MappedRegion::shared(file_.get(), sizeof(wire::Ring));
  }
  if (!memory_ || access("/proc/self/fd", F_OK) != 0) {
    throw Error("cannot make the memory to share with the command: " + errno_text(errno),
                "check `ulimit -f` and `ulimit -v`, and that /proc is mounted");
  }
  ring_ = reinterpret_cast<wire::Ring*>(memory_.bytes().data());
  ring_->identity = identity_;
  struct stat space {};
  ring_->pid_namespace = stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
  ring_->clock_offset = own_clock_offset();
  ring_->interval = static_cast<uint64_t>(options.interval);
  ring_->stack_limit = options.stack_limit;
  ring_->wants_mappings = options.wants_mappings;
  // Not a robust pthread mutex, whose links would lie where any target could change them. prof has none of those.
  ring_->reader = static_cast<uint32_t>(gettid());
  robust_entry_.next = &robust_futexes_.list;
  robust_futexes_ = {{&robust_entry_},
                     reinterpret_cast<intptr_t>(&ring_->reader) - reinterpret_cast<intptr_t>(&robust_entry_)};
  syscall(SYS_set_robust_list, &robust_futexes_, sizeof robust_futexes_);
}

HeapRing::~HeapRing() {
  close();
  syscall(SYS_set_robust_list, nullptr, sizeof robust_futexes_);
}

void HeapRing::pay_for_memory() const { fallocate(file_.get(), 0, 0, offsetof(wire::Ring, plans)); }

void HeapRing::discard() const { madvise(ring_, sizeof(wire::Ring), MADV_REMOVE); }

int64_t HeapRing::bytes_used() const {
  return std::min(furthest_data_, wire::kDataSize) +
         int64_t{sizeof(wire::Slot)} * std::min(furthest_slot_, wire::kSlots);
}

bool HeapRing::is_among(std::span<const MappedFile> mappings) const {
  return std::ranges::any_of(mappings,
                             [&](const MappedFile& each) { return without_deleted_mark(each.path).ends_with(name_); });
}

std::string HeapRing::locator() const { return fmt::format("{:x}:/proc/{}/fd/{}", identity_, getpid(), file_.get()); }

bool HeapRing::is_mapped_by(int32_t pid) const {
  if (pid == getpid()) return false;
  const auto maps_of = [](int32_t tid) { return read_file(fmt::format("/proc/{}/maps", tid)).value_or(""); };
  std::string maps = maps_of(pid);
  if (maps.empty()) maps = maps_of(living_thread_of(pid));
  return maps.find("/memfd:" + name_) != std::string::npos;
}

bool HeapRing::is_ready(uint32_t number) const {
  return slot(number).state.load(std::memory_order_acquire) == wire::Slot::ready(number);
}

std::optional<HeapRing::Message> HeapRing::read(uint32_t number, Nanoseconds until) const {
  Message message{number, slot(number).record};
  wire::Slot::Record& record = message.record;
  if (record.time > until && record.time <= now()) return std::nullopt;
  record.time = std::clamp<Nanoseconds>(record.time, 0, std::max<Nanoseconds>(until, 0));
  const Bytes data = slice(ring_->data, record.data % wire::kDataSize);
  message.registers = slice(data, 0, std::min<uint16_t>(record.register_bytes, 512));
  message.capture = slice(data, record.register_bytes, record.capture_words * sizeof(uint64_t));
  message.stack =
      slice(data, record.register_bytes + message.capture.size(), std::min(record.stack_bytes, wire::kLargestStack));
  return message;
}

void HeapRing::give_back() {
  furthest_data_ = std::max(furthest_data_, next_.data);
  furthest_slot_ = std::max(furthest_slot_, next_.slot);
  ring_->tail.store(unfinished_.empty() ? next_ : unfinished_.front().position, std::memory_order_release);
}

std::optional<HeapRing::Message> HeapRing::next(Nanoseconds until) {
  constexpr size_t kMostUnfinished = 1024;
  // Writers that are waiting for room would take the tail's cache line from us at every record.
  if (next_.slot % 64 == 0) give_back();
  const wire::Position head = ring_->head.load(std::memory_order_relaxed);
  bool has_next = false;
  for (; next_.slot != head.slot && unfinished_.size() < kMostUnfinished; ++next_.slot) {
    has_next = is_ready(next_.slot);
    if (has_next) break;
    unfinished_.push_back({next_, now()});
  }
  // These are looked at after it, so that any that was finished before it is seen to be.
  const auto late =
      std::ranges::find_if(unfinished_, [&](const Unfinished& each) { return is_ready(each.position.slot); });
  std::optional<Message> message;
  if (late != unfinished_.end()) {
    message = read(late->position.slot, until);
    if (message) unfinished_.erase(late);
  } else if (has_next) {
    message = read(next_.slot, until);
    if (message) next_ = {next_.slot + 1, message->record.data};
  } else if (next_.slot == head.slot) {
    next_ = head;
  }
  if (!message) give_back();
  return message;
}

int64_t HeapRing::abandon_overdue(bool has_own_ids) {
  constexpr Nanoseconds kUnusual = 20 * kMillisecond;
  int64_t living = 0;
  std::erase_if(unfinished_, [&](const Unfinished& each) {
    const wire::Slot& place = slot(each.position.slot);
    const uint64_t state = place.state.load(std::memory_order_acquire);
    const Nanoseconds age = now() - each.since;
    if (age < kUnusual || state == wire::Slot::ready(each.position.slot)) return false;
    if (state == wire::Slot::claimed(each.position.slot) && !has_own_ids && has_ended(place.record.tid)) return true;
    // Until the ring fills, waiting for it costs nothing.
    const wire::Position head = ring_->head.load(std::memory_order_relaxed);
    const bool is_in_the_way =
        head.slot - each.position.slot > wire::kSlots / 4 || head.data - each.position.data > wire::kDataSize / 2;
    if (age < wire::kPatience / 2 || !is_in_the_way) return false;
    ++living;
    return true;
  });
  give_back();
  return living;
}

void HeapRing::answer(uint32_t hello, const wire::Plan* plan, const Recipe* recipe) {
  wire::Slot& place = slot(hello);
  place.plan = UINT32_MAX;
  if (plan != nullptr || recipe != nullptr) {
    const auto index = static_cast<uint32_t>(plans_made_++ % ring_->plans.size());
    wire::Plan& shared = ring_->plans[index];
    shared.hello = hello;
    std::atomic_thread_fence(std::memory_order_release);  // Paired with the shim's check after its copy.
    shared.count = plan != nullptr ? plan->count : 0;
    shared.is_of_jemalloc = plan != nullptr ? plan->is_of_jemalloc : 0;
    if (plan != nullptr) shared.diversions = plan->diversions;
    shared.recipe = recipe != nullptr ? *recipe : Recipe{};
    place.plan = index;
  }
  place.answered.store(hello + 1, std::memory_order_release);
  syscall(SYS_futex, &place.answered, FUTEX_WAKE, 1);
}

void HeapRing::wait(Nanoseconds timeout) {
  const timespec limit = to_timespec(timeout);
  // Whoever has rung since the last wait has left 0 here. Sequentially consistent, like the writers' exchange.
  if (ring_->doorbell.exchange(1) == 1 && !is_woken_.exchange(false))
    syscall(SYS_futex, &ring_->doorbell, FUTEX_WAIT, 1, &limit);
  ring_->doorbell = 1;
}

void HeapRing::wake() {
  is_woken_ = true;
  ring_->doorbell = 0;
  syscall(SYS_futex, &ring_->doorbell, FUTEX_WAKE, 1);
}

}  // namespace prof
