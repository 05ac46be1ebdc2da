// Tells when tasks are so short that a higher rate is worth its cost. The kernel starts each on a fresh period, so it
// ends with half a period that is in no sample.
#pragma once

#include <algorithm>

#include "core/source/events.h"

namespace prof {

class Churn {
 public:
  /// It must see all events, in order.
  void apply(const Event& event) {
    if (std::holds_alternative<ExitEvent>(event.what)) {
      level_ = std::min(level_ + kExit, kHighest);
    } else if (const auto* sample = std::get_if<SampleEvent>(&event.what); sample != nullptr && level_ > 0) {
      level_ -= sample->count;
    } else if (std::holds_alternative<LossEvent>(event.what)) {
      level_ = kAfterALoss;
    }
    is_high_ = level_ > (is_high_ ? 0 : kHigh);
  }

  bool is_high() const { return is_high_; }

 private:
  // In samples. The level rises while there is an exit for every 16, which is where 3% go unsampled.
  static constexpr int64_t kExit = 16;
  static constexpr int64_t kHigh = 6 * kExit;
  static constexpr int64_t kHighest = 16 * kExit;
  static constexpr int64_t kAfterALoss = -200 * kExit;  ///< More samples would only fill the rings again.

  int64_t level_ = 0;
  bool is_high_ = false;
};

}  // namespace prof
