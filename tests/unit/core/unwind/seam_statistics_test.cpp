#include "core/unwind/stitch/seam_statistics.h"

#include <gtest/gtest.h>

#include "core/record/books/stitch_review.h"

namespace prof::test {
namespace {

using Grounds = Join::Grounds;

class Seams : public testing::Test {
 protected:
  void add_brackets(const Join& join, int count) {
    for (int added = 0; added < count; ++added) statistics.add_bracket(join);
  }

  static Join on(Grounds grounds, Join join) {
    join.grounds = grounds;
    return join;
  }

  SeamStatistics statistics;
  const Join first{.file = 1, .address = 10, .inner = 100, .outer = 1000};
  const Join second{.file = 1, .address = 10, .inner = 200, .outer = 2000};
  const Join elsewhere{.file = 1, .address = 20, .inner = 300, .outer = 3000};
};

TEST_F(Seams, BracketsCountOnceThereAreEnoughAndOutliersAreRare) {
  add_brackets(first, 3);
  EXPECT_FALSE(statistics.supports(first));
  add_brackets(first, 100);
  statistics.add_change(first, false);
  EXPECT_TRUE(statistics.supports(first));
  statistics.add_change(first, true);
  add_brackets(first, 890);
  EXPECT_FALSE(statistics.supports(first));
  add_brackets(first, 2000);
  EXPECT_TRUE(statistics.supports(first));
}

TEST_F(Seams, OneThatIsSeldomSeenSharesTheStandingOfItsFile) {
  add_brackets(first, 100);
  add_brackets(elsewhere, 2);
  EXPECT_TRUE(statistics.supports(elsewhere));
  statistics.add_change(first, true);
  EXPECT_FALSE(statistics.supports(elsewhere));
  add_brackets(elsewhere, 500);
  EXPECT_TRUE(statistics.supports(elsewhere));
}

TEST_F(Seams, SleeperNeedsNoBracketsAndTheKernelsChainNeedsNothing) {
  EXPECT_TRUE(statistics.supports(on(Grounds::kAsleep, first)));
  statistics.add_change(first, true);
  EXPECT_FALSE(statistics.supports(on(Grounds::kAsleep, first)));
  EXPECT_TRUE(statistics.supports(on(Grounds::kChain, first)));
}

TEST_F(Seams, FramesTellTheirCallersOnlyIfTheRivalHasHadTheChanceToShowThem) {
  add_brackets(first, 100);
  statistics.add_change(first, false);
  add_brackets(second, 3);
  EXPECT_FALSE(statistics.has_history(first, second.outer));
  add_brackets(second, 50);
  EXPECT_TRUE(statistics.has_history(first, second.outer));
  EXPECT_TRUE(statistics.supports(on(Grounds::kHistory, first)));

  const uint64_t revision = statistics.revision();
  statistics.add_bracket({.file = 1, .address = 10, .inner = first.inner, .outer = second.outer});
  EXPECT_FALSE(statistics.supports(on(Grounds::kHistory, first)));
  EXPECT_NE(statistics.revision(), revision);
}

TEST_F(Seams, ReviewTakesCallersOffRecordedSamplesAndPutsThemBack) {
  Recording recording;
  StitchReview review;
  const std::vector<RawFrame> frames = {{4}, {3}, {2}, {1}};
  const Recording::Key stitched{recording.add_stack(frames, 2), 0, WalkEnd::kWhole, Stitch::kLive};
  const Recording::Key cut{recording.add_stack(std::span(frames).first(2)), 0, WalkEnd::kSnapshotEnded};
  const uint32_t tally = review.tally_of(recording, stitched, first, statistics);
  recording.add(tally, 5, 50, 0);
  EXPECT_EQ(recording.tallies()[tally].key, cut);

  add_brackets(first, 100);
  review.revise(recording, statistics);
  EXPECT_EQ(recording.tallies()[tally].key, stitched);

  statistics.add_change(first, true);
  review.revise(recording, statistics);
  EXPECT_EQ(recording.tallies()[tally].key, cut);
  EXPECT_EQ(recording.tallies()[tally].weight, 50);
  EXPECT_EQ(review.tally_like(recording, tally, std::identity{}, statistics), tally);
}

TEST_F(Seams, ProofForOneSampleDoesNotVouchForAnotherWithTheSameStack) {
  Recording recording;
  StitchReview review;
  const std::vector<RawFrame> frames = {{4}, {3}, {2}, {1}};
  const Recording::Key stitched{recording.add_stack(frames, 2), 0, WalkEnd::kWhole, Stitch::kLive};
  statistics.add_change(first, true);
  for (const Grounds grounds : {Grounds::kBracket, Grounds::kChain, Grounds::kBracket})
    recording.add(review.tally_of(recording, stitched, on(grounds, first), statistics), 1, 10, 0);
  int64_t whole = 0;
  for (const Recording::Tally& tally : recording.tallies()) whole += tally.key.end == WalkEnd::kWhole ? tally.count : 0;
  EXPECT_EQ(whole, 1);
}

}  // namespace
}  // namespace prof::test
