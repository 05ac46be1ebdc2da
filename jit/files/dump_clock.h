// Works out which clock a jitdump's records are stamped with. Its header can name only two, and may be wrong.
#pragma once

#include <optional>

#include "core/machine/cycle_counter.h"

namespace prof {

class DumpClock {
 public:
  explicit DumpClock(const CycleClock& cycles) : cycles_(cycles) {}

  /// What the header says.
  void declare(bool counts_cycles) { kind_ = counts_cycles ? Kind::kCycles : Kind::kMonotonic; }
  /// The file is a live process's, so every record is from between `begun` and now. Without this, the header is
  /// believed.
  void watch(Nanoseconds begun, Nanoseconds monotonic_lead) {
    begun_ = begun;
    monotonic_lead_ = monotonic_lead;
  }
  /// The records that are still to come were not in the file at `time`.
  void note_look(Nanoseconds time) { last_look_ = time; }

  /// On the samples' clock. A stamp that fits no clock gets the time of the last look, like a line of a perf map.
  Nanoseconds time_of(uint64_t stamp);

 private:
  enum class Kind : uint8_t { kMonotonic, kCycles, kTimeOfDay, kMicrosecondsOfDay, kBoottime };

  Nanoseconds convert(uint64_t stamp, Kind kind) const;

  const CycleClock& cycles_;
  Kind kind_ = Kind::kMonotonic;
  std::optional<Nanoseconds> begun_;
  Nanoseconds last_look_ = 0;
  // How far each clock is ahead of the samples'.
  Nanoseconds monotonic_lead_ = 0;
  Nanoseconds boottime_lead_ = now(CLOCK_BOOTTIME) - now();
  Nanoseconds time_of_day_lead_ = now(CLOCK_REALTIME) - now();
};

}  // namespace prof
