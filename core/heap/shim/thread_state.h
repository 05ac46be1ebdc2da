// What the shim keeps for each thread.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/process/recipe.h"

namespace prof::shim {

struct ThreadState {
  /// Bytes until the next sample. It stays 0 while every allocation is recorded.
  uint64_t countdown;
  uint64_t last_sampled;
  uint64_t countdown_after_it;
  uint64_t random;  ///< 0 until the first countdown has been drawn.
  StateHint hint;
  int32_t tid;
  bool is_attempting;
};

inline uint64_t thread_pointer() { return reinterpret_cast<uint64_t>(__builtin_thread_pointer()); }

#ifdef PROF_AGENT

/// The loader knows nothing of the agent, which so has no thread-local storage. A thread that finds no free place takes
/// another's, which skews the sampling and does no other harm.
struct alignas(64) ThreadPlace {
  std::atomic<uint64_t> owner;
  ThreadState state;
};
constexpr unsigned kThreadBits = 12;
[[gnu::visibility("hidden")]] extern std::array<ThreadPlace, 1 << kThreadBits> thread_places;

inline ThreadState& this_thread() {
  constexpr uint64_t kMostProbes = 8;
  const uint64_t self = thread_pointer();
  const uint64_t home = self * 0x9e3779b97f4a7c15 >> (64 - kThreadBits);
  for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
    ThreadPlace& place = thread_places[home ^ probe];
    uint64_t owner = place.owner.load(std::memory_order_relaxed);
    if (owner == self || (owner == 0 && place.owner.compare_exchange_strong(owner, self))) return place.state;
  }
  ThreadPlace& taken = thread_places[home ^ (self >> 12) % kMostProbes];
  taken.owner = self;
  return taken.state = {};
}

#else

[[gnu::visibility("hidden")]] extern __thread ThreadState own_state;
inline ThreadState& this_thread() { return own_state; }

#endif

}  // namespace prof::shim
