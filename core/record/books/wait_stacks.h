// The stacks at which each thread's waits are counted.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <optional>

#include "core/source/events.h"

namespace prof {

/// A stack is given as a tally of the recording. One thread at a time may use it.
class WaitStacks {
 public:
  void note_sample(int32_t tid, uint32_t tally) { threads_[tid].latest = tally; }
  void lose_sample(int32_t tid) {
    if (const auto thread = threads_.find(tid); thread != threads_.end()) thread->second.latest.reset();
  }
  /// The thread's latest sample now stands for its waits of that kind.
  void remember(int32_t tid, uint8_t kind) {
    const auto thread = threads_.find(tid);
    if (thread != threads_.end() && thread->second.latest) thread->second.by_kind[kind] = *thread->second.latest;
  }
  void forget(int32_t tid) { threads_.erase(tid); }

  std::optional<uint32_t> find(const WaitEvent& wait) const {
    const auto thread = threads_.find(wait.tid);
    if (thread == threads_.end() || wait.is_lost) return std::nullopt;
    if (wait.has_stack) return thread->second.latest;
    const auto known = thread->second.by_kind.find(wait.kind);
    return known == thread->second.by_kind.end() ? std::nullopt : std::optional(known->second);
  }

  /// For a new recording.
  void renumber(absl::FunctionRef<uint32_t(uint32_t)> replacement) {
    for (auto& [tid, stacks] : threads_) {
      if (stacks.latest) stacks.latest = replacement(*stacks.latest);
      for (auto& [kind, tally] : stacks.by_kind) tally = replacement(tally);
    }
  }

 private:
  struct Stacks {
    std::optional<uint32_t> latest;
    absl::flat_hash_map<uint8_t, uint32_t> by_kind;
  };

  absl::flat_hash_map<int32_t, Stacks> threads_;
};

}  // namespace prof
