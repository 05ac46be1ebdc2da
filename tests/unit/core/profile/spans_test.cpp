// Keeping the time inside spans.
#include <gmock/gmock.h>

#include <random>

#include "core/profile/transform/time_window.h"
#include "core/profile/view/statistics.h"

namespace prof::test {
namespace {

TEST(Intervals, KeepJustTheTimeThatLiesInThem) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 200; ++round) {
    std::vector<Interval> intervals;
    std::vector<bool> is_inside(1200);
    for (auto time = static_cast<Nanoseconds>(random() % 50); time < 1000; time += 1 + random() % 20) {
      intervals.push_back({time, time + 1 + static_cast<Nanoseconds>(random() % 9)});
      for (; time < intervals.back().end; ++time) is_inside[time] = true;
    }
    Profile profile{.value_types = {{"wall", "nanoseconds"}}, .log = SampleLog()};
    int64_t expected = 0;
    for (uint32_t row = 0; row < 20; ++row) {
      const Nanoseconds end = 1 + random() % 1100;
      const Nanoseconds length = 1 + random() % end;
      const bool waits = row % 2 == 0;
      profile.samples.push_back({.values = {length}});
      profile.log->add(end, row, 1, length, waits ? ThreadState::kBlocked : ThreadState::kRunning);
      expected +=
          waits ? std::count(is_inside.begin() + end - length, is_inside.begin() + end, true) : length * is_inside[end];
    }
    keep_intervals(profile, intervals);
    int64_t logged = 0;
    for (const SampleLog::Entry& entry : profile.log->entries()) logged += entry.weight;
    ASSERT_EQ(total_of(profile, 0), expected) << round;
    ASSERT_EQ(logged, expected) << round;
  }
}

}  // namespace
}  // namespace prof::test
