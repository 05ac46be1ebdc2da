// When a recording starts, is cut into periods, is checkpointed and ends.
#pragma once

#include <optional>

#include "core/base/clock.h"

namespace prof {

struct Timing {
  /// With the time that writing takes, a killed prof then loses less than ten seconds.
  static constexpr Nanoseconds kUsualCheckpoint = 8 * kSecond;

  std::optional<Nanoseconds> delay;
  std::optional<Nanoseconds> duration;  ///< From the end of the delay.
  std::optional<Nanoseconds> every;
  std::optional<Nanoseconds> last;  ///< With it, the periods are not written, but kept for that long.
  std::optional<Nanoseconds> checkpoint;
  std::optional<Nanoseconds> refresh;  ///< Of a live view.

  bool writes_periods() const { return every && !last; }
};

/// It reads no clock.
class Timetable {
 public:
  enum class Due : uint8_t { kNothing, kStart, kRefresh, kCheckpoint, kPeriod, kEnd };

  Timetable(const Timing& timing, Nanoseconds time);

  bool has_started() const { return !start_; }
  /// Ends the delay.
  void start(Nanoseconds time);

  /// When something is next due.
  std::optional<Nanoseconds> next() const;
  Due take_due(Nanoseconds time);
  /// Spaces checkpoints out so that they take at most a sixth of the time. Returns whether they are further apart than
  /// was asked for.
  bool note_checkpoint(Nanoseconds began, Nanoseconds ended);

 private:
  /// Empty if the end comes so soon after `time` that it will do as well.
  std::optional<Nanoseconds> unless_near_end(Nanoseconds time, Nanoseconds interval) const;

  Timing timing_;
  std::optional<Nanoseconds> start_;
  std::optional<Nanoseconds> refresh_;
  std::optional<Nanoseconds> checkpoint_;
  std::optional<Nanoseconds> period_;
  std::optional<Nanoseconds> end_;
  Nanoseconds last_cost_ = 0;
};

}  // namespace prof
