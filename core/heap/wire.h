// The memory that prof shares with the shim in every profiled process. Both sides compile this. The shim is either
// preloaded, or is the agent, which prof maps into a process from outside.
//
// Writers take a slot, and room in the data area, with one compare-and-swap on `head`. A record is described by its
// slot alone, so one that is never finished costs nothing but itself.
#pragma once

#include <linux/futex.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "core/process/recipe.h"

namespace prof::wire {

/// Its value is the ring's `identity` in hexadecimal, a colon, and a path to the ring.
constexpr const char* kVariable = "PROF_HEAP_RING";
constexpr const char* kShimName = "libprof_heap.so";
/// How the agent's path begins in a process's mappings.
constexpr const char* kAgentPath = "/memfd:prof-agent-";

constexpr uint32_t kSlots = 1 << 15;
constexpr uint32_t kDataSize = 8 << 20;
constexpr uint32_t kLargestStack = 1 << 20;
/// How long a writer waits for a reader that makes no progress, in nanoseconds.
constexpr int64_t kPatience = 750'000'000;

/// A place in the ring. Both counts run on, and wrap.
struct alignas(8) Position {
  uint32_t slot = 0;
  uint32_t data = 0;
};

enum class Kind : uint8_t {
  kHello,  ///< A program has started, and waits for its Plan. `address` is that of the shim's Handlers.
  kAllocation,
  kRelease,
  kTemporaryRelease,  ///< Of the thread's latest allocation.
  kMapping,
  kUnmapping,
  kRemapping,  ///< A mapping that goes on from the thread's latest unmapping.
  kLoading,    ///< Like a hello, from a thread whose dlopen has mapped libraries that have not yet been relocated.
};

struct alignas(64) Slot {
  static constexpr uint64_t claimed(uint32_t number) { return uint64_t{number} << 2 | 1; }
  static constexpr uint64_t ready(uint32_t number) { return uint64_t{number} << 2 | 2; }

  /// Claimed once `pid` and `tid` are set, and ready once all is. Stored with release, and loaded with acquire.
  std::atomic<uint64_t> state;
  struct Record {
    int64_t time;  ///< Read before the slot was taken.
    uint64_t address;
    uint64_t size;
    int32_t pid;
    int32_t tid;
    uint32_t data;  ///< Where its registers lie, then the capture of its interpreter's frames, and then its stack.
    uint32_t stack_bytes;
    uint16_t register_bytes;
    uint16_t capture_words;
    Kind kind;
    uint8_t is_cut;  ///< The stack goes on past the limit.
  } record;
  /// For a hello: its number plus one, once prof has answered. Paired like `state`, in the other direction.
  std::atomic<uint32_t> answered;
  uint32_t plan;  ///< An index into `plans`, or beyond them if there is nothing to do.
};

/// What one of an allocator's functions does with its arguments, which are counted from 0.
struct Signature {
  static constexpr uint8_t kNone = 5;
  enum Action : uint8_t {
    kAllocate,      ///< Returns the block.
    kAllocateInto,  ///< Stores the block at the argument `block`, and returns 0.
    kRelease,
    kResize,         ///< Returns the new block; on failure null, and the old one stays.
    kResizeInPlace,  ///< Returns the size that the block now has.
    kCopyText,       ///< Returns a copy of the text at `block`, or of at most `size` bytes of it.
    kReleaseUnseen,  ///< Frees blocks without saying which.
    kAttempt,        ///< May throw, and so cannot be called by the agent. See Entry.
    kSandbox,        ///< It is prctl, after which the agent's system calls may kill the process.
    kActions,
  };

  Action action = kAllocate;
  uint8_t size = kNone;
  uint8_t count = kNone;  ///< Multiplies the size.
  uint8_t block = kNone;
};

/// Lies beside a diverted function's stub, which passes its address as a sixth argument.
struct Entry {
  uint64_t original;  ///< The address that does what the function did.
  /// For kAttempt: a diverted function that takes the same arguments, and returns null where this one would throw.
  uint64_t attempt;
  Signature signature;
};

/// The shim's functions for diverted entries, by action.
using Handlers = std::array<uint64_t, Signature::kActions>;

/// How to divert a process's allocators: pages to map, then stubs to write there, then jumps to them.
struct Plan {
  static constexpr uint32_t kMostDiversions = 128;
  static constexpr uint32_t kStubSize = 128;
  static constexpr uint32_t kRegionSize = 64 << 10;

  struct Diversion {
    uint64_t function;
    uint64_t stub_address;  ///< One at a multiple of kRegionSize starts a region.
    uint32_t patch_size;
    std::array<uint8_t, 12> patch;
    std::array<uint8_t, kStubSize> stub;
  };

  uint32_t hello;  ///< The number of the slot that it answers.
  uint32_t count;
  /// 1 if the diversions are all in jemalloc's own library, whose malloc calls none of them.
  uint32_t is_of_jemalloc;
  std::array<Diversion, kMostDiversions> diversions;
  Recipe recipe;  ///< Its mark is 0 if the program has no interpreter.
};

/// The agent's list of what prof has written over functions, from which any prof can put them back.
struct Patch {
  uint64_t function;  ///< 0 ends the list.
  uint64_t stub_address;
  uint64_t size;
  std::array<uint8_t, 12> before;
  std::array<uint8_t, 12> after;

  friend bool operator==(const Patch&, const Patch&) = default;
};
using Patches = std::array<Patch, 512>;

/// prof sets the first two with every thread stopped. The first thread to find kStarting goes through the others.
enum class AgentMode : uint32_t { kOff, kStarting, kClearing, kOn };

struct Ring {
  // Set before any process maps it.
  uint64_t identity;
  uint64_t pid_namespace;  ///< 0 on a kernel that has none.
  int64_t clock_offset;    ///< Of prof's time namespace. Records' times are on prof's clock.
  uint64_t interval;
  uint32_t stack_limit;
  uint32_t wants_mappings;

  /// The id of a thread of prof's, as a robust futex, so that the kernel clears it if prof dies. 0 once it is closed.
  std::atomic<uint32_t> reader;
  static constexpr bool is_open(uint32_t reader) { return (reader & FUTEX_TID_MASK) != 0; }

  alignas(64) std::atomic<uint32_t> doorbell;  ///< A futex: 1 while the reader sleeps.
  /// The tail's slot plus one, when a writer last gave up on the reader. Nobody waits again until the tail has moved.
  std::atomic<uint32_t> stalled_at;
  std::atomic<uint32_t> failed_plans;
  std::atomic<uint32_t> has_deep_binding;  ///< A library has been loaded with RTLD_DEEPBIND.
  std::atomic<uint32_t> has_unseen_releases;
  std::atomic<uint32_t> has_left_sandbox;  ///< The agent has stopped in a process that was entering one.
  std::atomic<uint64_t> lost_allocations;
  std::atomic<uint64_t> lost_bytes;  ///< Weighted, as their samples would have been.
  std::atomic<uint64_t> lost_objects;
  std::atomic<uint64_t> lost_releases;

  alignas(64) std::atomic<Position> head;
  /// Stored with release after the reader's last look at what it frees; writers load it with acquire.
  alignas(64) std::atomic<Position> tail;

  std::array<Slot, kSlots> slots;
  std::array<uint8_t, kDataSize> data;
  std::array<Plan, 256> plans;
};

/// What the shim knows of its process and of prof. The preloaded one finds it out, and the agent is told.
struct Connection {
  Ring* ring;
  int (*clock)(clockid_t, timespec*);  ///< The vDSO's; may be null.
  int64_t lead_over_prof;              ///< Of the process's time namespace.
  uint64_t main_stack_top;
  Recipe recipe;
};

static_assert(sizeof(Slot) == 64 && std::atomic<Position>::is_always_lock_free);

// The shim uses no floating point, which would set the program's flags and could spring its traps.
__extension__ using Wide = unsigned __int128;
constexpr Wide kCertain = Wide{1} << 62;

/// The chance that a block is sampled, 1 - e^(-size / interval), as a part of kCertain. Never 0.
constexpr Wide chance_of(uint64_t size, uint64_t interval) {
  if (interval <= 1 || size == 0 || size / 32 >= interval) return kCertain;
  // The series at a small fraction of the ratio, then 1 - e^(-2x) = p (2 - p) for each doubling.
  constexpr int kDoublings = 14;
  const Wide x = (kCertain >> kDoublings) * size / interval + 1;
  Wide chance = x - x * (x - x * x / kCertain / 3) / kCertain / 2;
  for (int step = 0; step < kDoublings; ++step) chance = chance * (2 * kCertain - chance) / kCertain;
  return chance;
}

}  // namespace prof::wire
