#include "core/record/dump/blockers.h"

#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

/// The start of glibc's pthread_mutex_t on 64 bits.
struct MutexRecord {
  uint32_t word = 0;
  uint32_t count = 0;
  int32_t owner = 0;
  uint32_t users = 0;
  uint32_t kind = 0;

  /// A robust one, and one that lends its priority, have the owner in the word too.
  bool is_held() const {
    constexpr uint32_t kContended = 2;
    constexpr uint32_t kBeyondAllKinds = 1024;
    return owner > 0 && users > 0 && kind < kBeyondAllKinds &&
           (word == kContended || std::cmp_equal(word & FUTEX_TID_MASK, owner));
  }
};

}  // namespace

Blockers::Blockers(int32_t pid, std::span<const int32_t> tids) : pid_(pid) {
  const bool is_in_namespace = own_id_of(pid) != pid;
  for (const int32_t tid : tids) tids_[is_in_namespace ? own_id_of(tid) : tid] = tid;
}

std::optional<Blocker> Blockers::of(int32_t tid) const {
  constexpr uint64_t kLockPi2 = 13;  // FUTEX_LOCK_PI2, which older headers lack.
  const std::string call = read_file(fmt::format("/proc/{}/task/{}/syscall", pid_, tid)).value_or("");
  std::string_view rest = call;
  if (parse_integer<int>(take_word(rest)) != SYS_futex) return std::nullopt;
  std::array<uint64_t, 4> arguments{};
  for (uint64_t& argument : arguments) {
    std::string_view word = take_word(rest);
    take_until(word, 'x');
    argument = parse_integer<uint64_t>(word, 16).value_or(0);
  }
  const auto [address, flags, value, timeout] = arguments;
  const uint64_t operation = flags & 0x7f;
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && operation != FUTEX_LOCK_PI && operation != kLockPi2)
    return std::nullopt;
  MutexRecord mutex;
  read_process_memory(tid, {address}, {reinterpret_cast<uint8_t*>(&mutex), sizeof mutex});
  const bool is_mutex = mutex.is_held();
  // The kernel clears a thread's id, and wakes those that wait on it, at its exit.
  const auto other = tids_.find(is_mutex ? mutex.owner : static_cast<int32_t>(value));
  if (other == tids_.end())
    return is_mutex ? std::optional(Blocker{address, mutex.owner, false, timeout != 0}) : std::nullopt;
  if (!is_mutex && ((flags & FUTEX_PRIVATE_FLAG) != 0 || mutex.word != static_cast<uint32_t>(value)))
    return std::nullopt;
  return Blocker{is_mutex ? address : 0, other->second, true, timeout != 0};
}

}  // namespace prof
