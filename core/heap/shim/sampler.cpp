#include "core/heap/shim/sampler.h"

#include <bit>

#include "core/heap/shim/writer.h"

namespace prof::shim {

constinit BlockSet sampled_blocks;
constinit ForkMark fork_mark;

namespace {

std::atomic<bool> has_started;

constexpr int kFractionBits = 32;

/// -ln(x / 2^64), with kFractionBits after the point. `x` is not 0.
uint64_t negative_log(uint64_t x) {
  constexpr uint64_t kLogOfTwo = 0xb17217f7d1cf79ab;  // Times 2^64.
  const int zeros = std::countl_zero(x);
  uint64_t mantissa = x << zeros >> 32;  // From 1 to 2, times 2^31.
  uint64_t binary = 0;
  // Squaring doubles the logarithm, and so brings up its next bit.
  for (int bit = 0; bit < kFractionBits; ++bit) {
    mantissa *= mantissa;
    binary = binary << 1 | mantissa >> 63;
    mantissa >>= 31 + (mantissa >> 63);
  }
  return static_cast<uint64_t>(wire::Wide{(static_cast<uint64_t>(zeros + 1) << kFractionBits) - binary} * kLogOfTwo >>
                               64);
}

/// Exponential, so that every byte has the same chance whatever pattern the sizes follow.
uint64_t draw_countdown(ThreadState& thread, uint64_t interval) {
  // The time keeps a forked child from repeating its parent's draws.
  uint64_t mixed = thread.random + static_cast<uint64_t>(profs_time()) + reinterpret_cast<uint64_t>(&thread);
  for (int round = 0; round < 3; ++round) mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  thread.random = mixed | 1;
  if (interval == 1) return 0;
  return static_cast<uint64_t>(wire::Wide{negative_log(thread.random)} * interval >> kFractionBits) + 1;
}

}  // namespace

bool watch_for_forks() { return syscall(SYS_madvise, &fork_mark, sizeof fork_mark, MADV_WIPEONFORK) == 0; }

void note_start() { has_started = true; }

void sample(uint64_t block, uint64_t size) {
  constexpr uint64_t kIdleCountdown = uint64_t{1} << 40;
  ThreadState& thread = this_thread();
  const bool is_settled = has_started;
  const wire::Ring* ring = open_ring();
  if (ring == nullptr) {
    thread.countdown = is_settled ? kIdleCountdown : 0;
    return;
  }
  if (thread.random == 0) {
    const uint64_t first = draw_countdown(thread, ring->interval);
    thread.countdown = first - size;
    if (size < first) return;
  }
  thread.countdown_after_it = thread.countdown = draw_countdown(thread, ring->interval);
  thread.last_sampled = block;
  if (sampled_blocks.insert(block) && !send_with_stack(wire::Kind::kAllocation, block, size))
    sampled_blocks.erase(block);
}

Withdrawal withdraw(uint64_t block) {
  if (!sampled_blocks.erase(block)) return {};
  const ThreadState& thread = this_thread();
  return {profs_time(), thread.last_sampled == block && thread.countdown == thread.countdown_after_it};
}

void settle(uint64_t block, Withdrawal withdrawal, bool is_released) {
  if (is_released) {
    send_release(withdrawal.is_temporary ? wire::Kind::kTemporaryRelease : wire::Kind::kRelease, block, 0,
                 withdrawal.time);
  } else {
    sampled_blocks.insert(block);
  }
}

void release_if_sampled(uint64_t block) {
  if (const Withdrawal withdrawal = withdraw(block); withdrawal.time != 0) settle(block, withdrawal, true);
}

}  // namespace prof::shim
