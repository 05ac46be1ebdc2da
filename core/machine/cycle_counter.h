// The CPU's own clock, which some runtimes stamp their records with.
#pragma once

#include "core/base/clock.h"

namespace prof {

/// It measures the counter's rate against CLOCK_MONOTONIC from its construction on. The factors in a perf ring do not
/// serve: they lead to the scheduler's clock, which drifts from the one that the samples carry.
class CycleClock {
 public:
  CycleClock() : first_(read_both()) {}

  Nanoseconds to_monotonic(uint64_t cycles) const;
  static uint64_t cycles();

 private:
  struct Reading {
    uint64_t cycles = 0;
    Nanoseconds time = 0;
  };
  static Reading read_both();

  Reading first_;
};

}  // namespace prof
