// When a cut stack is completed, from scripted stacks and a scripted clock. The code is x86-64's on any host.
#include "core/unwind/stitch/stitcher.h"

#include <gtest/gtest.h>

#include "core/machine/x86_64/x86_64.h"
#include "tests/support/assembled.h"

namespace prof::test {
namespace {

using Grounds = Join::Grounds;
using Labels = std::vector<std::string>;

/// A frame is nothing but its return address. `main` reaches `shared` through either `left` or `right`.
constexpr std::string_view kProgram = R"(
  .macro begin name; function \name; .cfi_startproc; .endm
  .macro finish name; ret; .cfi_endproc; end \name; .endm
  begin _start; .cfi_undefined rip; call main; in_start: finish _start
  begin main; call left; in_main_left: call right; in_main_right: finish main
  begin left; call shared; in_left: finish left
  begin right; call shared; in_right: finish right
  begin shared; call work; in_shared: call work; in_shared_again: finish shared
  begin work; call leaf; in_work: finish work
  begin leaf; here: nop; here_too: finish leaf
)";
const Labels kLeft = {"in_work", "in_shared", "in_left", "in_main_left", "in_start"};
const Labels kRight = {"in_work", "in_shared", "in_right", "in_main_right", "in_start"};
const Labels kCut = {"in_work", "in_shared"};

struct Script {
  Labels stack = kLeft;
  Labels live = stack;  ///< What the stack has become when it is read.
  size_t snapshot_words = kCut.size();
  std::string pc = "here";
  Labels chain;
  Nanoseconds gap = 10 * kMillisecond;  ///< From the previous read to the sample.
  Nanoseconds delay = kMillisecond;     ///< From the sample to its read.
  Nanoseconds cost = 0;                 ///< Of reading memory.
  int32_t tid = 1;
  bool is_asleep = false;
};

class Stitching : public testing::Test, public Assembled {
 protected:
  Stitching() : Assembled(x86_64::architecture(), "x86_64-linux-gnu-", kProgram) { assemble(""); }

  std::vector<uint8_t> bytes_of(const Labels& labels) const {
    std::vector<uint8_t> bytes;
    for (const std::string& label : labels) {
      for (int shift = 0; shift < 64; shift += 8) bytes.push_back(at(label) >> shift);
    }
    return bytes;
  }

  /// Gives the grounds on which the sample was completed, if it was.
  std::optional<Grounds> take(const Script& script = {}) {
    const std::vector<uint8_t> stack = bytes_of(script.stack);
    const std::vector<uint8_t> live = bytes_of(script.live);
    const std::vector<uint8_t> chain = bytes_of(script.chain);
    const auto read = [&](ProcessAddress address, std::span<uint8_t> out) {
      const Bytes part = slice(live, address.value - kTop, out.size());
      std::ranges::copy(part, out.begin());
      clock += script.cost;
      return part.size();
    };
    const WalkTarget target{.space = space(), .time = clock + script.gap, .memory = read, .chain = chain};
    clock = target.time + script.delay;
    Registers registers;
    registers.set(x86_64::kRsp, kTop);
    registers.set(x86_64::kRip, at(script.pc));
    const StackMemory snapshot({kTop}, slice(stack, 0, 8 * script.snapshot_words), true);
    unwinder.walk(target, registers, snapshot, result);
    Stitcher::Sample sample{target, registers, snapshot, script.tid};
    if (script.is_asleep) sample.is_still_asleep = [] { return true; };
    join = stitcher->take(sample, result);
    return join ? std::optional(join->grounds) : std::nullopt;
  }

  void repeat(int count, const Script& script = {}) {
    for (int taken = 0; taken < count; ++taken) take(script);
  }

  bool has_callers(const Labels& labels) const {
    return std::ranges::equal(std::span(result.frames).subspan(1), labels,
                              [&](const Frame& frame, const auto& label) { return frame.pc.value == at(label); });
  }

  Nanoseconds clock = kSecond;
  Unwinder unwinder{x86_64::architecture()};
  std::optional<Stitcher> stitcher{std::in_place, unwinder, 0, [this] { return clock; }};
  std::optional<Join> join;
};

TEST_F(Stitching, CallersThatWereReadBothBeforeAndAfterCompleteTheStack) {
  take();
  ASSERT_EQ(take(), Grounds::kBracket);
  EXPECT_TRUE(has_callers(kLeft));
  EXPECT_EQ(result.end, WalkEnd::kWhole);
  EXPECT_EQ(result.stitch, Stitch::kLive);
  EXPECT_EQ(result.seam, 1 + kCut.size());
  EXPECT_EQ(join->cut, WalkEnd::kSnapshotEnded);
}

TEST_F(Stitching, BacklogOfCostlyReadsIsPassedOverUntilOneCanBePrompt) {
  Nanoseconds taken = clock;
  clock += 20 * kMillisecond;
  int brackets = 0;
  for (int sample = 0; sample < 100; ++sample, taken += kMillisecond) {
    const Script script{
        .gap = taken - clock, .delay = std::max<Nanoseconds>(clock - taken, 0), .cost = 990 * kMicrosecond};
    brackets += take(script) == Grounds::kBracket ? 1 : 0;
  }
  EXPECT_GT(brackets, 70);
}

TEST_F(Stitching, ReadsAroundManySamplesAreNoBracket) {
  repeat(2);
  take({.gap = kMillisecond, .delay = 12 * kMillisecond});
  for (Nanoseconds age = 11 * kMillisecond; age > kMillisecond; age -= kMillisecond) take({.gap = -age, .delay = age});
  // It waited in the ring behind those, and is read at once. Other callers had time to come and go.
  EXPECT_NE(take({.stack = kRight, .live = kLeft, .gap = -kMillisecond}), Grounds::kBracket);
  EXPECT_EQ(take(), Grounds::kBracket);
}

TEST_F(Stitching, BracketsThatCouldNotHaveShownAnOutlierAreNoEvidence) {
  for (int round = 0; round < 40; ++round) {
    take({.delay = 3 * kMillisecond});
    ASSERT_EQ(take(), Grounds::kBracket);
  }
  EXPECT_FALSE(stitcher->statistics().supports(join.value()));
  repeat(16);
  EXPECT_TRUE(stitcher->statistics().supports(join.value()));
}

TEST_F(Stitching, ReadThatWasPutOffOnPurposeCanShowAnOutlier) {
  stitcher.emplace(unwinder, 10 * kMillisecond, [this] { return clock; });
  repeat(20);
  const Join earlier = join.value();
  EXPECT_TRUE(stitcher->statistics().supports(earlier));
  take({.live = kRight, .gap = 9 * kMillisecond, .delay = 6 * kMillisecond});
  take({.gap = 4 * kMillisecond});
  EXPECT_FALSE(stitcher->statistics().supports(earlier));
}

TEST_F(Stitching, ReadThatWasHeldUpIsNoBracket) {
  repeat(2);
  EXPECT_NE(take({.stack = kRight, .live = kLeft, .cost = 15 * kMillisecond}), Grounds::kBracket);
}

TEST_F(Stitching, OneReadLeavesTheStackAsItWasCut) {
  EXPECT_FALSE(take());
  EXPECT_TRUE(has_callers(kCut));
  EXPECT_EQ(result.end, WalkEnd::kSnapshotEnded);
  EXPECT_EQ(result.stitch, Stitch::kNone);
}

TEST_F(Stitching, WholeSampleStandsForTheReadBefore) {
  EXPECT_FALSE(take({.snapshot_words = kLeft.size()}));
  EXPECT_EQ(take(), Grounds::kBracket);
}

TEST_F(Stitching, LiveStackThatHasLeftTheSamplesFramesIsNotJoined) {
  take();
  EXPECT_FALSE(take({.live = {"in_work", "in_shared_again", "in_left", "in_main_left", "in_start"}}));
}

TEST_F(Stitching, CallersThatChangedBetweenTheReadsAreNotJoined) {
  take();
  EXPECT_FALSE(take({.live = kRight}));
  EXPECT_TRUE(has_callers(kCut));
}

TEST_F(Stitching, CallThatTheCodeCannotHaveMadeIsNotJoined) {
  repeat(2, {.stack = {"in_work", "in_shared", "in_left", "in_main_right", "in_start"}});
  EXPECT_FALSE(join);
}

TEST_F(Stitching, LiveStackThatDoesNotReachItsFirstFrameIsNotJoined) {
  repeat(2, {.live = {"in_work", "in_shared", "in_left"}});
  EXPECT_FALSE(join);
}

TEST_F(Stitching, KernelsChainProvesASingleReadOnlyIfItHasTheSameCallers) {
  EXPECT_EQ(take({.chain = kLeft}), Grounds::kChain);
  EXPECT_FALSE(take({.chain = kRight, .tid = 2}));
}

TEST_F(Stitching, ThreadThatIsStillAsleepProvesASingleReadHoweverLate) {
  EXPECT_EQ(take({.delay = kSecond, .is_asleep = true}), Grounds::kAsleep);
  EXPECT_TRUE(has_callers(kLeft));
}

TEST_F(Stitching, SlowReadIsOnlyHistoryAndALateOneIsNothing) {
  take();
  EXPECT_EQ(take({.delay = 20 * kMillisecond}), Grounds::kHistory);
  EXPECT_EQ(result.stitch, Stitch::kHistory);
  EXPECT_FALSE(take({.delay = 200 * kMillisecond}));
}

TEST_F(Stitching, ReadLongBeforeTheSampleDoesNotCount) {
  take();
  EXPECT_FALSE(take({.gap = 200 * kMillisecond}));
}

TEST_F(Stitching, SamplesOfOneBatchShareTheReadBeforeThem) {
  repeat(2);
  EXPECT_EQ(take({.gap = -kMillisecond / 2}), Grounds::kBracket);
}

TEST_F(Stitching, SeamIsAlsoReadAfterSamplesThatAreNotCut) {
  take();
  take({.stack = kRight, .snapshot_words = kRight.size()});
  EXPECT_EQ(take({.stack = kRight}), Grounds::kBracket);
}

TEST_F(Stitching, ReadsOfAnotherOrAForgottenThreadDoNotCount) {
  take();
  EXPECT_FALSE(take({.tid = 2}));
  stitcher->forget_thread(1);
  EXPECT_FALSE(take());
}

TEST_F(Stitching, FramesThatHaveOnlyEverHadTheEarlierCallersGetThose) {
  repeat(20, {.stack = kRight, .pc = "here_too"});
  repeat(20);
  EXPECT_EQ(take({.live = kRight}), Grounds::kHistory);
  EXPECT_TRUE(has_callers(kLeft));
}

TEST_F(Stitching, CallersThatComeAndGoBetweenSamplesDiscreditEarlierJoins) {
  repeat(20);
  ASSERT_TRUE(join);
  const Join earlier = *join;
  repeat(2, {.stack = kRight});
  EXPECT_TRUE(stitcher->statistics().supports(earlier));
  take();
  take({.stack = kRight});
  EXPECT_FALSE(stitcher->statistics().supports(earlier));
}

}  // namespace
}  // namespace prof::test
