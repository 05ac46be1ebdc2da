// The heap's part of a recording: the stacks that allocated, and what became of their blocks.
#pragma once

#include "core/heap/ledger.h"
#include "core/record/books/recording.h"
#include "core/record/books/resident_log.h"
#include "core/unwind/walk.h"

namespace prof {

/// One thread at a time may use it.
class HeapBook {
 public:
  static std::vector<ValueType> value_types();

  HeapBook(int64_t interval, Nanoseconds start) : ledger_(interval, start), resident_(start) {}

  /// Removes the frames of the shim and the allocator. False if the block is a mapping that is not the program's own.
  bool trim(Walk& walk, int32_t pid, const Block& block) const;
  void add(const AllocationEvent& allocation, Nanoseconds time, Thread thread, const RawStack& stack);
  void note_losses(const HeapLossEvent& losses, Nanoseconds time);
  void add(const ResidentEvent& reading, Nanoseconds time);
  bool has_periods() const { return periods_ > 0; }
  Ledger& ledger() { return ledger_; }

  /// A snapshot, a period, or the end. Losses are put under `root`.
  Cut cut(Occasion occasion, Nanoseconds time, const Thread& root);

 private:
  /// Keeps only the sites that have live blocks.
  void start_period(Nanoseconds time);

  Recording recording_;
  Ledger ledger_;
  ResidentLog resident_;
  /// By site, when it last had generated code in its stack. That is named as it was then.
  absl::flat_hash_map<uint32_t, Nanoseconds> generated_at_;
  uint32_t carried_ = 0;  ///< The first sites are from an earlier period, and have a count that stands for no sample.
  /// Threads of one name count as the first of them, so that a server that starts one for each request does not fill
  /// the memory. So do processes, once there have been very many.
  absl::flat_hash_map<Thread, int32_t> first_tids_;
  HeapLossEvent losses_;
  HeapLossEvent earlier_losses_;  ///< Those of earlier periods.
  int64_t snapshots_ = 0;
  int64_t periods_ = 0;
};

}  // namespace prof
