#include "core/deliver/timetable.h"

#include <algorithm>
#include <utility>

namespace prof {

Timetable::Timetable(const Timing& timing, Nanoseconds time) : timing_(timing) {
  if (timing.delay) {
    start_ = time + *timing.delay;
  } else {
    start(time);
  }
}

std::optional<Nanoseconds> Timetable::unless_near_end(Nanoseconds time, Nanoseconds interval) const {
  return end_ && *end_ - time < interval / 10 ? std::nullopt : std::optional(time);
}

void Timetable::start(Nanoseconds time) {
  start_.reset();
  if (timing_.duration) end_ = time + *timing_.duration;
  if (timing_.every) period_ = unless_near_end(time + *timing_.every, *timing_.every);
  if (timing_.refresh) refresh_ = time + *timing_.refresh;
  if (timing_.checkpoint) checkpoint_ = unless_near_end(time + *timing_.checkpoint, *timing_.checkpoint);
}

std::optional<Nanoseconds> Timetable::next() const {
  std::optional<Nanoseconds> first;
  for (const std::optional<Nanoseconds>& time : {start_, refresh_, checkpoint_, period_, end_}) {
    if (time) first = std::min(*time, first.value_or(*time));
  }
  return first;
}

Timetable::Due Timetable::take_due(Nanoseconds time) {
  if (start_ && *start_ <= time) {
    start(time);
    return Due::kStart;
  }
  if (refresh_ && *refresh_ <= std::min(time, end_.value_or(time))) {
    refresh_ = std::max(*refresh_ + *timing_.refresh, time + 1);
    return Due::kRefresh;
  }
  if (end_ && *end_ <= time) return Due::kEnd;
  if (period_ && *period_ <= time) {
    // Periods keep to their grid. After a hold-up one is longer, and the next is at least half of the usual length.
    const Nanoseconds every = *timing_.every;
    period_ = unless_near_end(*period_ + ((time - *period_ + every / 2) / every + 1) * every, every);
    return Due::kPeriod;
  }
  if (!checkpoint_ || *checkpoint_ > time) return Due::kNothing;
  checkpoint_.reset();
  return Due::kCheckpoint;
}

bool Timetable::note_checkpoint(Nanoseconds began, Nanoseconds ended) {
  // One costly checkpoint says little: it may have loaded debug files that the next ones will find ready.
  const Nanoseconds cost = std::min(ended - began, std::exchange(last_cost_, ended - began));
  const Nanoseconds wanted = timing_.checkpoint.value_or(0);
  checkpoint_ = unless_near_end(began + std::max(wanted, 6 * cost), wanted);
  return 6 * cost > wanted;
}

}  // namespace prof
