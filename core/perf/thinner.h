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
    excess_ += period_ - weight;
    if (excess_ <= next_drop_) return true;
    excess_ -= period_;
    draw();
    return false;
  }

 private:
  // One is dropped somewhere in each period's worth of excess. A fixed place would always be the same moment of a loop
  // that has this period.
  void draw() { next_drop_ = std::uniform_int_distribution<Nanoseconds>(0, period_)(random_); }

  Nanoseconds period_;
  std::mt19937 random_;
  Nanoseconds excess_ = 0;
  Nanoseconds next_drop_ = 0;
};

}  // namespace prof
