#include "core/heap/shim/sampler.h"

#include <bit>

#include "core/heap/shim/writer.h"

namespace prof::shim {

__thread ThreadState this_thread;
constinit BlockSet sampled_blocks;
constinit ForkMark fork_mark;

namespace {

std::atomic<bool> has_started;

/// -ln(x), for x in (0, 1].
double negative_log(double x) {
  const auto bits = std::bit_cast<uint64_t>(x);
  const auto mantissa = std::bit_cast<double>((bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1023} << 52);
  // ln m = 2 artanh((m - 1) / (m + 1)), whose series falls by a ninth or more with each term.
  const double z = (mantissa - 1) / (mantissa + 1);
  double sum = 0;
  for (int divisor = 13; divisor > 0; divisor -= 2) sum = sum * z * z + 1.0 / divisor;
  return static_cast<double>(1023 - (bits >> 52)) * 0.6931471805599453 - 2 * z * sum;
}

/// Exponential, so that every byte has the same chance whatever pattern the sizes follow.
uint64_t draw_countdown(uint64_t interval) {
  // The time keeps a forked child from repeating its parent's draws.
  uint64_t mixed = this_thread.random + static_cast<uint64_t>(now()) + reinterpret_cast<uint64_t>(&this_thread);
  for (int round = 0; round < 3; ++round) mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  this_thread.random = mixed | 1;
  if (interval == 1) return 0;
  const double uniform = static_cast<double>((mixed >> 11) + 1) / static_cast<double>(uint64_t{1} << 53);
  return static_cast<uint64_t>(negative_log(uniform) * static_cast<double>(interval)) + 1;
}

}  // namespace

void watch_for_forks() { syscall(SYS_madvise, &fork_mark, sizeof fork_mark, MADV_WIPEONFORK); }

void note_start() { has_started = true; }

void sample(uint64_t block, uint64_t size) {
  constexpr uint64_t kIdleCountdown = uint64_t{1} << 40;
  const bool is_settled = has_started;
  const wire::Ring* ring = open_ring();
  if (ring == nullptr) {
    this_thread.countdown = is_settled ? kIdleCountdown : 0;
    return;
  }
  const ErrnoKeeper keeper;
  if (this_thread.random == 0) {
    const uint64_t first = draw_countdown(ring->interval);
    this_thread.countdown = first - size;
    if (size < first) return;
  }
  this_thread.countdown_after_it = this_thread.countdown = draw_countdown(ring->interval);
  this_thread.last_sampled = block;
  if (sampled_blocks.insert(block) && !send_with_stack(wire::Kind::kAllocation, block, size))
    sampled_blocks.erase(block);
}

Withdrawal withdraw(uint64_t block) {
  if (!sampled_blocks.erase(block)) return {};
  return {profs_time(), this_thread.last_sampled == block && this_thread.countdown == this_thread.countdown_after_it};
}

void settle(uint64_t block, Withdrawal withdrawal, bool is_released) {
  const ErrnoKeeper keeper;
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
