// Which allocations are sampled, and the three patterns that every hooked function follows.
//
// One hooked function often calls another, as `new` calls malloc. The innermost counts the block, and an outer one
// notices that it has. So no flag is held across the allocator, and an exception or a longjmp out of it does no harm.
#pragma once

#include "core/base/clock.h"
#include "core/heap/shim/block_set.h"
#include "core/heap/shim/thread_state.h"

namespace prof::shim {

[[gnu::visibility("hidden")]] extern BlockSet sampled_blocks;

/// Pages of its own, which the kernel clears in a child however that is made. Children that went on with their parent's
/// countdown would all be sampled at the same byte, or none of them at all.
struct alignas(64 << 10) ForkMark {
  uint64_t mask = 0;  ///< All ones once the process has a countdown of its own.
  int32_t pid = 0;    ///< If it may be relied on; then so may a thread's note of its own id.
};
[[gnu::visibility("hidden")]] extern ForkMark fork_mark;
/// Has the mark cleared in children from now on. Returns whether it will be.
bool watch_for_forks();

/// Until then, a thread that finds no ring looks for one again.
void note_start();

/// For a block that has run the countdown out.
void sample(uint64_t block, uint64_t size);
/// Sends the release, if the block was sampled.
void release_if_sampled(uint64_t block);

/// A block that has been taken out of the set, while it is not yet known whether it will be released.
struct Withdrawal {
  Nanoseconds time = 0;  ///< 0 if it was not sampled.
  bool is_temporary = false;
};
Withdrawal withdraw(uint64_t block);
void settle(uint64_t block, Withdrawal withdrawal, bool is_released);

/// Call it before the real function, after which another thread may be given the same address.
[[gnu::always_inline]] inline void release(uint64_t block) {
  if (sampled_blocks.may_hold(block)) [[unlikely]]
    release_if_sampled(block);
}

/// `call` calls the real function, and returns the block or 0.
template <class Call>
[[gnu::always_inline]] inline uint64_t allocate(uint64_t size, Call call) {
  ThreadState& thread = this_thread();
  if (fork_mark.mask == 0) [[unlikely]] {
    fork_mark.mask = UINT64_MAX;
    thread = {};
  }
  const uint64_t countdown = thread.countdown;
  thread.last_sampled = 0;
  const uint64_t block = call();
  if (block == 0 || thread.countdown != countdown) return block;
  if (size < countdown) [[likely]] {
    thread.countdown = countdown - size;
  } else if (thread.last_sampled != block) {
    sample(block, size);
  }
  return block;
}

template <class Call>
[[gnu::always_inline]] inline uint64_t resize(uint64_t old, uint64_t size, Call call) {
  const Withdrawal withdrawal = sampled_blocks.may_hold(old) ? withdraw(old) : Withdrawal{};
  return allocate(size, [&] {
    const uint64_t block = call();
    if (withdrawal.time != 0) settle(old, withdrawal, block != 0 || size == 0);
    return block;
  });
}

/// Saturates, so that a request that overflows is not taken for one of no bytes.
inline uint64_t product(uint64_t count, uint64_t size) {
  uint64_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? UINT64_MAX : bytes;
}

}  // namespace prof::shim
