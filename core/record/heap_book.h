// The heap's part of a recording: the stacks that allocated, and what became of their blocks.
#pragma once

#include "core/heap/ledger.h"
#include "core/process/process_table.h"
#include "core/profile/recording.h"
#include "core/unwind/walk.h"

namespace prof {

/// The unwinding thread owns it.
class HeapBook {
 public:
  /// All that a profile is made from, at one moment.
  struct Extract {
    Recording recording;
    std::vector<std::vector<int64_t>> values;  ///< By tally, in the order of value_types().
    HeapFacts facts;
  };

  static std::vector<ValueType> value_types();

  HeapBook(int64_t interval, Nanoseconds start) : ledger_(interval, start) {}

  /// Removes the frames of the shim and the allocator. False if the block is a mapping that is not the program's own.
  bool trim(Walk& walk, int32_t pid, const Block& block) const;
  void add(const SampleEvent& sample, Nanoseconds time, const Thread& thread, std::span<const RawFrame> stack,
           const Walk& walk);
  void note_losses(const HeapLossEvent& losses, Nanoseconds time);
  Ledger& ledger() { return ledger_; }

  /// `snapshot` is 0 at the end of the run. Losses are put under `root`.
  Extract extract(int64_t snapshot, const Thread& root) const;

 private:
  Recording recording_;
  Ledger ledger_;
  /// Threads of one name count as one, so that a server that starts one for each request does not fill the memory.
  /// So do processes, once there have been very many.
  absl::flat_hash_map<std::tuple<int32_t, std::string, std::string>, uint32_t> threads_;
  HeapLossEvent losses_;
};

}  // namespace prof
