// The heap's part of a recording: the stacks that allocated, and what became of their blocks.
#pragma once

#include "core/heap/ledger.h"
#include "core/record/books/recording.h"
#include "core/unwind/walk.h"

namespace prof {

/// One thread at a time may use it.
class HeapBook {
 public:
  static std::vector<ValueType> value_types();

  HeapBook(int64_t interval, Nanoseconds start) : ledger_(interval, start) {}

  /// Removes the frames of the shim and the allocator. False if the block is a mapping that is not the program's own.
  bool trim(Walk& walk, int32_t pid, const Block& block) const;
  void add(const AllocationEvent& allocation, Nanoseconds time, Thread thread, const RawStack& stack);
  void note_losses(const HeapLossEvent& losses, Nanoseconds time);
  Ledger& ledger() { return ledger_; }

  /// A snapshot, or the end. Losses are put under `root`.
  Cut cut(Occasion occasion, const Thread& root);

 private:
  Recording recording_;
  Ledger ledger_;
  /// Threads of one name count as the first of them, so that a server that starts one for each request does not fill
  /// the memory. So do processes, once there have been very many.
  absl::flat_hash_map<Thread, int32_t> first_tids_;
  HeapLossEvent losses_;
  int64_t snapshots_ = 0;
};

}  // namespace prof
