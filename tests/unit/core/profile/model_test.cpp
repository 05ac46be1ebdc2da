// The table of stacks, the log of times, and what is made of several profiles or of a part of one.
#include <gmock/gmock.h>

#include <random>

#include "core/base/error.h"
#include "core/profile/transform/merge.h"
#include "core/profile/transform/rewrite.h"
#include "core/profile/transform/time_window.h"
#include "core/profile/view/statistics.h"
#include "formats/input.h"

namespace prof::test {
namespace {

/// Three stacks over a second, of which the second waits and the third stands for time that no sample covers.
Profile timed_profile(std::mt19937& random) {
  Profile profile = read_profile("main;run 1\nmain;wait 1\n[unsampled] 1\n");
  profile.value_types = {{"samples", "count"}, {"wall", "nanoseconds"}};
  profile.duration = kSecond;
  profile.log.emplace();
  for (Sample& sample : profile.samples) sample.values = {0, 0};
  for (Nanoseconds time = 0; time < 950 * kMillisecond;) {
    const uint32_t row = random() % 3;
    const int64_t count = row == 0 ? 1 : 1 + random() % 30;
    profile.log->add(time += count * kMillisecond, row, count, count * kMillisecond,
                     std::array{ThreadState::kRunning, ThreadState::kBlocked, ThreadState::kUnknown}[row]);
    profile.samples[row].values[0] += count;
    profile.samples[row].values[1] += count * kMillisecond;
  }
  return profile;
}

Profile part_of(Profile profile, TimeWindow window) {
  window.apply_to(profile);
  return profile;
}

TEST(StackTable, RewriteVisitsEachDistinctFrameOnceAndKeepsTheSeam) {
  Profile profile;
  for (uint32_t leaf = 10; leaf < 110; ++leaf)
    profile.samples.push_back({profile.stacks.add(std::array{leaf, 3U, 2U, 1U}, 2)});
  int steps = 0;
  rewrite_frames(profile, [&](StackTable& stacks, uint32_t parent, uint32_t location) {
    ++steps;
    return location == 2 ? parent : stacks.child(parent, location);
  });
  EXPECT_EQ(steps, 103);
  std::vector<uint32_t> frames;
  for (const uint32_t location : profile.locations_of(profile.samples[5])) frames.push_back(location);
  EXPECT_THAT(frames, testing::ElementsAre(15, 3, 1));
  EXPECT_EQ(profile.stacks.seam_of(profile.samples[5].stack), 2U);
}

TEST(SampleLog, PastItsBoundTimeGetsCoarserAndNothingIsLost) {
  SampleLog log(1000);
  for (int64_t sample = 0; sample < 100'000; ++sample) {
    log.add(sample * kMillisecond, sample / 10'000, 1, 7);
    ASSERT_LE(log.entries().size(), 1000U);
  }
  std::vector<int64_t> counts(10);
  for (const SampleLog::Entry& entry : log.entries()) {
    counts[entry.row] += entry.count;
    EXPECT_EQ(entry.weight, 7 * entry.count);
    EXPECT_EQ(entry.time / (10 * kSecond), entry.row);
    EXPECT_LE(entry.count * kMillisecond, log.step());
  }
  EXPECT_THAT(counts, testing::Each(10'000));
  EXPECT_LE(log.step(), 512 * kMillisecond);
}

TEST(TimeWindow, WindowsThatLieEndToEndAddUpToTheWhole) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const Profile whole = timed_profile(random);
    const Nanoseconds first = random() % (kSecond / 2);
    const Nanoseconds second = first + random() % (kSecond / 2);
    for (const size_t value : {0, 1}) {
      int64_t sum = 0;
      for (const TimeWindow& window : {TimeWindow{{}, first}, {first, second}, {second, {}}})
        sum += total_of(part_of(whole, window), value);
      ASSERT_EQ(sum, total_of(whole, value));
    }
  }
}

TEST(TimeWindow, WaitCountsForThePartOfItThatIsInside) {
  Profile profile = read_profile("main;wait 1000\n");
  profile.log.emplace().add(kSecond, 0, 1000, kSecond, ThreadState::kBlocked);
  EXPECT_EQ(total_of(part_of(profile, {200 * kMillisecond, 450 * kMillisecond}), 0), 250);
  profile.log.reset();
  EXPECT_THROW(part_of(profile, {kSecond}), Error);
}

TEST(ProfileSum, KeepsEachStackOnceAndEachSampleAtItsOwnTime) {
  std::mt19937 random(2);
  ProfileSum sum;
  std::map<int64_t, int64_t> runs;
  for (const int64_t minute : {2, 0, 1, 3}) {
    Profile profile = timed_profile(random);
    profile.start_time = (1000 + 60 * minute) * kSecond;
    runs[minute] = profile.samples[0].values[0];
    sum.add(std::move(profile), {});
  }
  const Profile whole = std::move(sum).result();
  EXPECT_EQ(whole.samples.size(), 3U);
  EXPECT_EQ(whole.functions.size(), 4U);
  EXPECT_EQ(whole.stacks.size(), 5U);
  for (const auto& [minute, count] : runs)
    EXPECT_EQ(part_of(whole, {60 * minute * kSecond, (60 * minute + 2) * kSecond}).samples[0].values[0], count);
}

}  // namespace
}  // namespace prof::test
