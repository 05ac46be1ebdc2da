#include "core/deliver/timetable.h"

#include <gmock/gmock.h>

namespace prof {
namespace {

using Due = Timetable::Due;

TEST(Timetable, DurationAndPeriodsCountFromTheEndOfTheDelay) {
  Timetable timetable({.delay = 50, .duration = 300, .every = 100}, 1000);
  std::vector<std::pair<Nanoseconds, Due>> seen;
  while (seen.empty() || seen.back().second != Due::kEnd) {
    const Nanoseconds time = timetable.next().value_or(0);
    EXPECT_EQ(timetable.take_due(time - 1), Due::kNothing);
    seen.emplace_back(time, timetable.take_due(time));
  }
  EXPECT_EQ(seen, (decltype(seen){{1050, Due::kStart}, {1150, Due::kPeriod}, {1250, Due::kPeriod}, {1350, Due::kEnd}}));
}

TEST(Timetable, HoldUpGivesOneLongPeriodAndKeepsTheGrid) {
  Timetable timetable({.every = 100}, 0);
  EXPECT_EQ(timetable.take_due(580), Due::kPeriod);
  EXPECT_EQ(timetable.next(), 700);
}

TEST(Timetable, CheckpointsAreSpacedOutOnlyIfTheyStayCostly) {
  Timetable timetable({.checkpoint = 60}, 0);
  EXPECT_EQ(timetable.take_due(60), Due::kCheckpoint);
  EXPECT_FALSE(timetable.note_checkpoint(60, 100));
  EXPECT_EQ(timetable.next(), 120);
  EXPECT_TRUE(timetable.note_checkpoint(120, 140));
  EXPECT_EQ(timetable.next(), 240);
}

}  // namespace
}  // namespace prof
