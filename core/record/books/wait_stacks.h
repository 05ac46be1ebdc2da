// The stacks at which each thread's waits are counted, and those that have ended them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <optional>

#include "core/record/books/holders.h"
#include "core/source/events.h"

namespace prof {

/// A stack is given as a tally of the recording. One thread at a time may use it.
class WaitStacks {
 public:
  struct Wait {
    uint32_t stack = 0;
    std::optional<uint32_t> waker;
  };
  struct Thread {
    std::optional<uint32_t> latest;  ///< Its sample.
    std::optional<uint32_t> latest_waker;
    /// The recording's open waker, if a part of the wait that is under way has been booked.
    std::optional<uint32_t> open_waker;
    /// Of its latest wait that another thread ended: its node in the stack table, what it was for, and who had that.
    uint32_t node = 0;
    std::pair<int32_t, uint64_t> object;
    Holders holders;
    absl::flat_hash_map<uint8_t, Wait> by_kind;  ///< What stands for its waits of each.
    /// By the stack of a wait and a tid, where that thread was the last time that it was seen to end such a wait.
    absl::flat_hash_map<std::pair<uint32_t, int32_t>, uint32_t> wakers;
  };

  Thread& of(int32_t tid) { return threads_[tid]; }
  /// Null if nothing is known of it.
  Thread* find(int32_t tid) {
    const auto thread = threads_.find(tid);
    return thread == threads_.end() ? nullptr : &thread->second;
  }
  void forget(int32_t tid) { threads_.erase(tid); }

  /// For a new recording.
  void renumber(absl::FunctionRef<uint32_t(uint32_t)> replacement) {
    const auto replace = [&](std::optional<uint32_t>& tally) {
      if (tally) tally = replacement(*tally);
    };
    for (auto& [tid, thread] : threads_) {
      replace(thread.latest);
      replace(thread.latest_waker);
      for (auto& [kind, wait] : thread.by_kind) {
        wait.stack = replacement(wait.stack);
        replace(wait.waker);
      }
      thread.open_waker.reset();
      thread.wakers.clear();
      thread.holders = {};
    }
  }

 private:
  absl::flat_hash_map<int32_t, Thread> threads_;
};

}  // namespace prof
