// The shim as prof maps it into a process that cannot preload it. No loader knows of it, so it has no libc, no
// relocations and no constructor, and all its variables start as zeros. prof finds what it needs by the symbols.
#include <linux/prctl.h>

#include "core/heap/shim/handlers.h"

namespace prof::shim {

constinit std::array<ThreadPlace, 1 << kThreadBits> thread_places{};

[[gnu::used]] constinit wire::Patches patches asm("prof_patches"){};
[[gnu::used]] constinit std::atomic<wire::AgentMode> mode asm("prof_mode"){};

namespace {

using wire::AgentMode;
using wire::Signature;

/// Forgets an earlier recording. Other threads go unrecorded for the microseconds that this takes.
[[gnu::noinline]] bool start() {
  AgentMode seen = AgentMode::kStarting;
  if (!mode.compare_exchange_strong(seen, AgentMode::kClearing)) return false;
  sampled_blocks.clear();
  for (ThreadPlace& place : thread_places) {
    if (place.owner == 0) continue;
    place.state = {};
    place.owner = 0;
  }
  watch_for_forks();
  syscall(SYS_madvise, connection.ring, sizeof(wire::Ring), MADV_DONTDUMP);
  seen = AgentMode::kClearing;
  return mode.compare_exchange_strong(seen, AgentMode::kOn);
}

bool is_on() {
  const AgentMode seen = mode.load(std::memory_order_acquire);
  return (seen == AgentMode::kOn || (seen == AgentMode::kStarting && start())) && open_ring() != nullptr;
}

// No unwinder can find the agent's CFI, so no exception may pass through its frames. The function that may throw is
// only ever jumped to, and only once its sibling has failed. That one may itself be written as a call of this one.
uint64_t attempt(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, const wire::Entry& entry) {
  constexpr uint64_t kHopeless = uint64_t{1} << 44;
  const uint64_t size = entry.signature.size == 0 ? a : entry.signature.size == 1 ? b : c;
  bool& is_attempting = this_thread().is_attempting;
  const bool attempts = is_attempting = !is_attempting && size < kHopeless;
  const uint64_t block = attempts ? reinterpret_cast<Diverted>(entry.attempt)(a, b, c, d, e) : 0;
  is_attempting = false;
  return block;
}

// A filter may kill for any system call, and strict mode even for reading the clock. Without privileges, none can be
// installed before the process has given up gaining them.
void stop_before_sandbox(int option) {
  wire::Ring* ring = mode.load(std::memory_order_acquire) == AgentMode::kOff ? nullptr : open_ring();
  if (ring == nullptr || (option != PR_SET_SECCOMP && option != PR_SET_NO_NEW_PRIVS)) return;
  mode = AgentMode::kOff;
  ring->has_left_sandbox = 1;
}

template <Signature::Action action>
[[gnu::always_inline]] inline uint64_t enter(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                                             const wire::Entry& entry) {
  if constexpr (action == Signature::kAttempt) {
    if (const uint64_t block = is_on() ? attempt(a, b, c, d, e, entry) : 0) return block;
  } else if constexpr (action == Signature::kSandbox) {
    stop_before_sandbox(static_cast<int>(a));
  } else if (is_on()) {
    return handle<action>(a, b, c, d, e, entry);
  }
  return reinterpret_cast<Diverted>(entry.original)(a, b, c, d, e);
}

}  // namespace

#define PROF_HANDLER(action)                                                                                          \
  extern "C" [[gnu::used]] uint64_t prof_handler_##action(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, \
                                                          const wire::Entry& entry) {                                 \
    return enter<Signature::Action{action}>(a, b, c, d, e, entry);                                                    \
  }

PROF_HANDLER(0)
PROF_HANDLER(1)
PROF_HANDLER(2)
PROF_HANDLER(3)
PROF_HANDLER(4)
PROF_HANDLER(5)
PROF_HANDLER(6)
PROF_HANDLER(7)
PROF_HANDLER(8)
static_assert(Signature::kActions == 9);

}  // namespace prof::shim
