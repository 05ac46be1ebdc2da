// Whether the callers found by live reads change slowly enough for a read to speak for the sample before it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/base/clock.h"

namespace prof {

/// A read comes after its sample, so it is trusted only if an earlier read agrees with it. Callers that change between
/// one read and the next give such agreement by chance, so they are distrusted until they have long been calm.
class Steadiness {
 public:
  /// Notes a read that was made at `time`. `has_turned` says that it found other callers than the read before.
  void note(bool has_turned, Nanoseconds time) {
    ++run_;
    ++since_short_run_;
    doubt_ = std::max(doubt_ - 1, 0);
    if (!has_turned) return;
    // One short run alone may be a read that caught the stack while it was being rebuilt.
    if (run_ < kShortestRun && std::exchange(since_short_run_, 0) < kReadsInDoubt) doubt_ = kReadsInDoubt;
    run_ = 0;
    last_turn_ = time;
  }

  bool is_calm() const { return doubt_ == 0; }
  bool covers(Nanoseconds sample_time) const { return is_calm() && sample_time > last_turn_; }

 private:
  static constexpr int64_t kShortestRun = 4;
  /// A brief caller that is so rare as to escape notice for this long takes well under 1% of the samples.
  static constexpr int kReadsInDoubt = 256;

  int64_t run_ = 0;
  int64_t since_short_run_ = kReadsInDoubt;
  int doubt_ = 0;
  Nanoseconds last_turn_ = 0;
};

}  // namespace prof
