// Decides when a long recording gives up a part of its samples, so that its memory does not grow with them.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "core/record/books/recording.h"

namespace prof {

/// A stack that comes again after its part has gone is stored again. So a part is taken only while most stacks are new,
/// and the parts then hold at most twice what is distinct.
class Parting {
 public:
  /// By tally, whether it stays behind; empty if no part is to be taken. Those stay that `may_change`, and those with
  /// generated code whose name may be yet to come.
  std::vector<bool> choose(const Recording& recording, absl::FunctionRef<bool(uint32_t tally)> may_change);

  /// For a part with that many rows, so that all the parts together keep to the bounds of one SampleLog.
  size_t room_for_times(size_t rows) const;
  void note_times(size_t entries) { entries_ += entries; }

 private:
  static constexpr size_t kFewestTallies = 4096;

  absl::flat_hash_set<uint32_t> gone_;  ///< A hash of the stack and the thread of each tally of the parts.
  size_t next_look_ = kFewestTallies;
  size_t entries_ = 0;
};

}  // namespace prof
