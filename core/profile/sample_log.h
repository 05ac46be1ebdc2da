// When each sample was taken, and what its thread was doing.
#pragma once

#include <utility>
#include <vector>

#include "core/base/clock.h"

namespace prof {

/// The numbers are stored in profiles.
enum class ThreadState : uint8_t {
  kRunning,
  kRunnable,  ///< Waiting for a CPU.
  kBlocked,
  kOffCpu,   ///< One of those two: the kernel lost the records that say which.
  kUnknown,  ///< Time that no sample covers. It is placed only roughly.
};

constexpr bool is_wait(ThreadState state) { return state != ThreadState::kRunning && state != ThreadState::kUnknown; }

/// Its memory is bounded. When it is full, time gets coarser: the entries of one row and state within one step become
/// one, so no count or weight is ever lost.
class SampleLog {
 public:
  struct Entry {
    Nanoseconds time = 0;  ///< Of the latest sample in it. A wait ends here.
    int64_t weight = 0;
    uint32_t row = 0;  ///< An index into its owner's samples, which have the stack and the thread.
    uint32_t count : 29 = 0;
    ThreadState state : 3 = ThreadState::kRunning;
  };

  /// 24 MiB. A log of very many distinct rows may hold up to four entries for each.
  static constexpr size_t kMostEntries = 1 << 20;

  explicit SampleLog(size_t most_entries = kMostEntries) : most_entries_(most_entries) {}

  void add(Nanoseconds time, uint32_t row, int64_t count, int64_t weight, ThreadState state = ThreadState::kRunning);
  /// Adds `entry` as one of `row`, at a time that is later by `shift`.
  void add(const Entry& entry, uint32_t row, Nanoseconds shift = 0) {
    add(entry.time + shift, row, entry.count, entry.weight, entry.state);
  }

  /// Roughly in the order of time.
  const std::vector<Entry>& entries() const { return entries_; }
  /// Empties it, for them to be changed and added again.
  std::vector<Entry> take_entries() {
    latest_.clear();
    return std::exchange(entries_, {});
  }
  /// How much earlier than its entry a sample may have been. 0 while each has an entry of its own.
  Nanoseconds step() const { return step_; }
  /// For the entries that are to come from a log that was as coarse as that.
  void allow_step(Nanoseconds step) { step_ = step > step_ ? step : step_; }

  /// Gives each entry the row at its old row's place in `rows`. UINT32_MAX there drops it.
  void renumber(const std::vector<uint32_t>& rows);
  /// Makes every time later by that much, and none less than 0.
  void shift(Nanoseconds by);

 private:
  void place(const Entry& entry);
  void coarsen();

  size_t most_entries_;
  Nanoseconds step_ = 0;
  Nanoseconds bucket_ = 0;  ///< Entries within one of these are joined.
  std::vector<Entry> entries_;
  std::vector<uint32_t> latest_;  ///< By row and state, an entry that may be its latest.
};

}  // namespace prof
