#include "jit/files/dump_clock.h"

#include <algorithm>

namespace prof {

Nanoseconds DumpClock::convert(uint64_t stamp, Kind kind) const {
  constexpr uint64_t kLatest = INT64_MAX / 2;
  const auto time = static_cast<Nanoseconds>(std::min(stamp, kLatest));
  switch (kind) {
    case Kind::kCycles: return cycles_.to_monotonic(stamp);
    case Kind::kTimeOfDay: return time - time_of_day_lead_;
    case Kind::kMicrosecondsOfDay:
      return std::min<Nanoseconds>(time, kLatest / kMicrosecond) * kMicrosecond - time_of_day_lead_;
    case Kind::kBoottime: return time - boottime_lead_;
    default: return time - monotonic_lead_;
  }
}

Nanoseconds DumpClock::time_of(uint64_t stamp) {
  const Nanoseconds present = now();
  if (!begun_) {
    // Only the time of day is as large as the date of the last boot.
    const bool is_time_of_day = time_of_day_lead_ > present && convert(stamp, Kind::kTimeOfDay) > 0;
    return convert(stamp, kind_ == Kind::kMonotonic && is_time_of_day ? Kind::kTimeOfDay : kind_);
  }
  // Start times advance by ticks, and the rate of the cycle counter is only measured.
  const Nanoseconds earliest = *begun_ - 100 * kMillisecond - (present - *begun_) / 100;
  const Nanoseconds latest = present + 10 * kMillisecond;
  for (const Kind kind :
       {kind_, Kind::kMonotonic, Kind::kCycles, Kind::kTimeOfDay, Kind::kMicrosecondsOfDay, Kind::kBoottime}) {
    if (const Nanoseconds time = convert(stamp, kind); earliest <= time && time <= latest) {
      kind_ = kind;
      return time;
    }
  }
  return last_look_;
}

}  // namespace prof
