// How much of a thread's sleeps was spent waiting for a CPU, where the wake-ups are not seen.
#pragma once

#include <algorithm>
#include <utility>

#include "core/base/clock.h"

namespace prof {

/// The kernel adds up all of a thread's waiting for a CPU. What is not known to lie elsewhere came at the ends of
/// sleeps.
class RunDelay {
 public:
  RunDelay() = default;
  /// `total` is the kernel's sum so far.
  explicit RunDelay(Nanoseconds total) : explained_(total) {}

  void note_runnable(Nanoseconds length) { explained_ += length; }
  /// Of one whose wake-up was not seen.
  void note_sleep(Nanoseconds length) { slept_ += length; }

  /// How much of `length`, which is a part of the sleeps noted since the last call, was delay.
  Nanoseconds part_of(Nanoseconds length, Nanoseconds total) {
    // The sum may be read ahead of the events that explain it. Those then pay it back.
    constexpr Nanoseconds kMostCredit = 4 * kMillisecond;
    const Nanoseconds unexplained = total - explained_;
    explained_ = std::clamp(explained_, total, total + kMostCredit);
    const auto slept = static_cast<double>(std::max<Nanoseconds>(std::exchange(slept_, 0), 1));
    return static_cast<Nanoseconds>(static_cast<double>(length) *
                                    std::clamp(static_cast<double>(unexplained) / slept, 0.0, 1.0));
  }

 private:
  Nanoseconds explained_ = 0;
  Nanoseconds slept_ = 0;
};

}  // namespace prof
