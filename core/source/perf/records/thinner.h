// Keeps sampling out of step with the program. An inherited event's period cannot be varied, so the kernel is given a
// slightly shorter one that no program can know, and the samples that are too many are dropped here.
#pragma once

#include <random>

#include "core/base/clock.h"

namespace prof {

/// Guarantee: at `period` each, the samples that are kept weigh what all of them did, to within two periods.
class Thinner {
 public:
  Thinner(Nanoseconds period, uint32_t seed) : period_(period), random_(seed) { draw(); }

  /// For the next sample, which stands for `weight`. That is at most the period.
  bool keeps(Nanoseconds weight) {
    const bool keeps_most = 2 * weight > period_;
    excess_ += (keeps_most ? period_ : 0) - weight;
    if ((keeps_most ? excess_ : -excess_) <= next_exception_) return keeps_most;
    excess_ += keeps_most ? -period_ : period_;
    draw();
    return !keeps_most;
  }

 private:
  // The rarer choice is made once, somewhere, in each period's worth of error. A fixed place would always be the same
  // moment of a loop that has this period.
  void draw() { next_exception_ = std::uniform_int_distribution<Nanoseconds>(0, period_)(random_); }

  Nanoseconds period_;
  std::mt19937 random_;
  Nanoseconds excess_ = 0;  ///< Of the weight that is kept over the true one.
  Nanoseconds next_exception_ = 0;
};

}  // namespace prof
