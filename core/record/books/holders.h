// Who kept a thread waiting, where several queued for one lock and each was woken by the one before it.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/clock.h"

namespace prof {

/// The turns that others took during one wait. Each ends with a wake-up, whose stack is given as a tally.
class Holders {
 public:
  /// `earlier` are those of the waker's own wait for the same thing, or none. Returns whom the wait is charged to: the
  /// one whose turn it was at some moment in it. Those moments are spread evenly, so each gets its share of many waits.
  uint32_t pass_on(const Holders& earlier, Nanoseconds began, Nanoseconds woken, uint32_t waker) {
    constexpr size_t kMostTurns = 32;
    std::vector<Turn> turns;
    std::ranges::copy_if(earlier.turns_, std::back_inserter(turns), [&](const Turn& turn) { return turn.end > began; });
    if (turns.size() == kMostTurns) {
      size_t shortest = 1;
      const auto length_of = [&](size_t turn) { return turns[turn].end - turns[turn - 1].end; };
      for (size_t turn = 2; turn < turns.size(); ++turn)
        shortest = length_of(turn) < length_of(shortest) ? turn : shortest;
      turns.erase(turns.begin() + static_cast<ptrdiff_t>(shortest));
    }
    turns.push_back({woken, waker});
    turns_ = std::move(turns);
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const double share = std::ldexp(static_cast<double>(static_cast<uint64_t>(began) * kGoldenRatio), -64);
    const Nanoseconds moment = began + static_cast<Nanoseconds>(share * static_cast<double>(woken - began));
    return std::find_if(turns_.begin(), turns_.end() - 1, [&](const Turn& turn) { return turn.end >= moment; })->waker;
  }

 private:
  struct Turn {
    Nanoseconds end = 0;
    uint32_t waker = 0;
  };

  std::vector<Turn> turns_;
};

}  // namespace prof
