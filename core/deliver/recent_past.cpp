#include "core/deliver/recent_past.h"

#include "core/profile/transform/merge.h"
#include "core/profile/transform/time_window.h"

namespace prof {

void RecentPast::add(Profile period, Nanoseconds end) {
  end_ = end;
  periods_.push_back(std::move(period));
  while (periods_.size() > 1 && periods_[1].facts.monotonic_start <= end - length_) periods_.pop_front();
}

Profile RecentPast::whole() const {
  const Profile& latest = periods_.back();
  const Nanoseconds start = end_ - length_;
  ProfileSum sum;
  for (Profile period : periods_) {
    const Nanoseconds own_start = period.facts.monotonic_start;
    period.start_time = latest.start_time - (latest.facts.monotonic_start - own_start);  // The date may have been set.
    if (own_start < start) TimeWindow{.from = start - own_start}.apply_to(period);
    sum.add(std::move(period), {});
  }
  Profile profile = std::move(sum).result();
  profile.duration = std::min(profile.duration, length_);  // A period may hold samples from just after its end.
  std::erase_if(profile.spans, [](const NamedSpan& span) { return span.end < 0; });
  profile.facts.exit_status = latest.facts.exit_status;
  profile.facts.hints = latest.facts.hints;
  profile.facts.stop_frequency = latest.facts.stop_frequency;
  return profile;
}

}  // namespace prof
