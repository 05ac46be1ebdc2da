// A thread's registers and stack at one moment, got without perf_event.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "core/process/recipe.h"
#include "core/source/events.h"

namespace prof {

struct ThreadCapture {
  static constexpr uint32_t kStackLimit = 256 << 10;

  /// Of a thread in a ptrace stop. Returns its stack pointer.
  std::optional<uint64_t> read_registers(int32_t tid);
  /// Copies from `stack_pointer` up, to the limit or the first page that cannot be read.
  void read_stack(int32_t tid, uint64_t stack_pointer, size_t limit);
  /// Captures its interpreter's frames, once it has the stack. With a null `recipe` there are none.
  void read_frames(int32_t pid, int32_t tid, const Recipe* recipe);
  // These point into this.
  Snapshot snapshot() const;
  /// With the other unwinder's walk, if there is one.
  SampleEvent as_sample(int32_t pid, int32_t tid) const;

  bool is_32_bit = false;
  bool is_in_system_call = false;  ///< Known only of a thread that was stopped.
  uint64_t thread_pointer = 0;     ///< As in a RecipeRun.
  bool has_exact_thread_pointer = false;
  uint64_t register_mask = 0;  ///< As in a Snapshot.
  std::vector<uint64_t> registers;
  std::vector<uint64_t> callers;  ///< If another unwinder has walked it: every pc, from the leaf.
  WalkEnd callers_end = WalkEnd::kWhole;
  // For a thread that was not stopped: a moment at which it was there, and its CPU time until then.
  Nanoseconds time = 0;
  std::optional<Nanoseconds> cpu;

 private:
  std::vector<uint8_t> room_;
  size_t stack_size_ = 0;
  std::vector<uint64_t> rows_;
  absl::flat_hash_map<int32_t, StateHint> hints_;  ///< By tid.
};

/// When to look at threads next: about a `period` after `time`, but never in step with a program's own timer.
inline Nanoseconds wandering_tick(Nanoseconds time, Nanoseconds period) {
  return time + period * 3 / 4 + time % (period / 2) * 7919 % (period / 2);
}

/// glibc's, which lies above the stack of any thread but the first. 0 if it is in doubt, as it always is on arm64.
uint64_t thread_record_of(int32_t tid);

/// Exact for a thread that is not running. Empty if it has gone, or the kernel keeps no such statistics.
std::optional<Nanoseconds> cpu_of_thread(int32_t pid, int32_t tid);
/// For how long it has waited for a CPU, up to the start of its latest turn. Empty likewise.
std::optional<Nanoseconds> delay_of_thread(int32_t pid, int32_t tid);

/// Reads a thread that is asleep or stopped, and does not disturb it. False if it is running, or may not be read.
bool capture_blocked(int32_t pid, int32_t tid, size_t stack_limit, ThreadCapture& capture,
                     const Recipe* recipe = nullptr);

}  // namespace prof
