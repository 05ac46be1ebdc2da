#include "core/machine/cycle_counter.h"

#include <algorithm>

namespace prof {

// The thread may be preempted between the two clocks, so the tightest of a few tries counts.
CycleClock::Reading CycleClock::read_both() {
  Reading best;
  uint64_t tightest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = cycles();
    const Nanoseconds time = now();
    const uint64_t spread = cycles() - before;
    if (spread < tightest) best = {before + spread / 2, time};
    tightest = std::min(tightest, spread);
  }
  return best;
}

Nanoseconds CycleClock::to_monotonic(uint64_t cycles) const {
  const Reading latest = read_both();
  const double rate = static_cast<double>(latest.time - first_.time) /
                      static_cast<double>(std::max<uint64_t>(latest.cycles - first_.cycles, 1));
  const double ago = static_cast<double>(static_cast<int64_t>(latest.cycles - cycles)) * rate;
  return latest.time - static_cast<Nanoseconds>(std::clamp(ago, -1e18, 1e18));
}

}  // namespace prof
