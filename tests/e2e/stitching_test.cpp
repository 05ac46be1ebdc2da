// Stacks that the snapshot does not hold: deep ones, and those that go on elsewhere.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

// How many samples are read in time depends on the machine's load. So these tests ask that whatever is stitched is
// right, and that stitching does happen; the share is a benchmark's business.
class Stitching : public RecordingTest {
 protected:
  Stacks record(const std::string& arguments, const std::string& prof = "prof") {
    return RecordingTest::record((geteuid() == 0 ? "--sampler perf " : "") + arguments, prof);
  }
};

TEST_F(Stitching, DeepStackIsCompletedLabelledAndCounted) {
  build("deep_recursion.c");
  // An emulated CPU takes over a millisecond to read this stack.
  const Stacks stacks = record("-F 249 -o out.pb.gz -- ./app 4200 long");
  EXPECT_TRUE(stacks.matching(";leaf_a;").without(kIncomplete).mostly(kToMain + "caller_a;sink;", 1));
  const Stacks annotated(must("prof report out.pb.gz --annotate -o -").out);
  EXPECT_EQ(statistic("stitched"), annotated.count(R"(;\[stitched\];)"));
  EXPECT_EQ(annotated.matching(";main;.*;leaf_a;").without(R"(;\[stitched\];)").total(), 0);
  EXPECT_EQ(must("grep ';main;.*;leaf_a ' out.folded | grep -o sink | wc -l").out, "4201\n");
  EXPECT_THAT(messages, HasSubstr("stitched"));
}

class ChangingCallers : public Stitching, public testing::WithParamInterface<const char*> {
 protected:
  /// The leaves' samples, when the two callers last for these many microseconds.
  Stacks record_at(const std::string& pace) {
    return record(fmt::format("--no-inline -- ./app {} {} 1", GetParam(), pace)).matching(";leaf_[ab];");
  }

  void SetUp() override { must("g++ -O2 -std=c++20 $W/changing_callers.cpp -o app"); }

  const std::string false_call = ";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;";
};

TEST_P(ChangingCallers, AreLeftOutIfTheyAreQuickerThanARead) {
  if (has_one_cpu()) GTEST_SKIP() << "needs two CPUs";
  for (const std::string pace : {"20 40", "300 600"}) EXPECT_TRUE(record_at(pace).never(false_call)) << pace;
}

TEST_P(ChangingCallers, AreNotMixedUpIfTheyAreSlow) {
  const Stacks stacks = record_at("10000 15000");
  EXPECT_TRUE(stacks.never(false_call));
  EXPECT_EQ(stacks.without(kIncomplete).without(";take_turn;caller_[ab];sink;").total(), 0);
}

INSTANTIATE_TEST_SUITE_P(By, ChangingCallers,
                         testing::Values("return", "longjmp", "throw", "signal", "pauses", "forks"),
                         [](const auto& parameter) { return parameter.param; });

TEST_F(Stitching, CallersInALoopOfAboutTheSamplingPeriodAreNotMixedUp) {
  if (has_one_cpu()) GTEST_SKIP() << "needs two CPUs";
  must("g++ -O2 -std=c++20 $W/changing_callers.cpp -o app");
  for (const char* arguments : {"-- ./app return 330 660 1", "-F 200 -- ./app return 1650 3300 4"}) {
    const Stacks stacks = record(std::string("--no-inline ") + arguments);
    EXPECT_GT(stacks.count(";leaf_a;"), 100);
    EXPECT_TRUE(stacks.never(";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;")) << arguments;
  }
}

TEST_F(Stitching, CallersThatTakeLongTurnsAreBothFound) {
  must("g++ -O2 -std=c++20 $W/changing_callers.cpp -o app");
  const Stacks stacks = record("-- ./app return 200000 200000 1.2");
  EXPECT_GT(stacks.count(";caller_a;.*;leaf_a;"), 50);
  EXPECT_GT(stacks.count(";caller_b;.*;leaf_b;"), 50);
  EXPECT_TRUE(stacks.never(";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;"));
}

TEST_F(Stitching, CallersOfALongDiveAreNotLentToBriefOnes) {
  build("deep_recursion.c");
  const Stacks stacks = record("-- ./app 400 brief");
  EXPECT_GT(stacks.count(";leaf_b;"), 10);
  EXPECT_TRUE(stacks.never(";caller_a;.*;leaf_b;"));
}

TEST_F(Stitching, KernelsChainOfFramePointersProvesCallersHoweverTheyChange) {
  must("g++ -O2 -std=c++20 -fno-omit-frame-pointer $W/changing_callers.cpp -o app");
  const Stacks stacks = record("--no-inline -- ./app return 300 600 1");
  EXPECT_GT(stacks.count(";caller_b;.*;leaf_b;"), 50);
  EXPECT_TRUE(stacks.never(";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;"));
}

TEST_F(Stitching, SleeperIsCompletedFromOneRead) {
  build("deep_recursion.c");
  EXPECT_TRUE(record("--off-cpu -- ./app 1000 sleep").matching("sleep").mostly(kToMain + "sink;.*;leaf_asleep;", 0.99));
}

TEST_F(Stitching, CanBeSwitchedOff) {
  build("deep_recursion.c");
  EXPECT_TRUE(
      record("--no-stitch --stack-size 8K -- ./app 100").mostly(R"(^app;\[incomplete\];(sink;){14,17}leaf_a;)"));
  EXPECT_EQ(statistic("stitched"), 0);
  EXPECT_THAT(messages, HasSubstr("stopped in app: the stack is deeper than the 8 KiB snapshot; raise --stack-size"));
}

TEST_F(Stitching, NothingIsJoinedToAStackThatCannotBeRead) {
  // An ordinary user cannot read the memory of a process that has made itself undumpable, with prctl(4, 0).
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  must(
      "gcc -O2 -shared -fPIC -Dmain=descend $W/deep_recursion.c -o libdeep.so; echo 'int prctl(int, ...), descend(int, "
      "char**); int main(int c, "
      "char** v)"
      " { prctl(4, 0); return descend(c, v); }' | gcc -w -xc - -o app -L. -ldeep -Wl,-rpath,.");
  const Stacks stacks = record("--stack-size 24K -- ./app 300", ordinary_prof());
  EXPECT_EQ(statistic("stitched"), 0);
  EXPECT_TRUE(stacks.mostly(kIncomplete + "(sink;)+leaf_a;", 0.9));
}

TEST_F(Stitching, BeyondTheDepthLimitTheStackIsLabelled) {
  build("deep_recursion.c");
  // A thread that keeps rewriting 10 MB of stack may never hold still for long enough to be read.
  record("--off-cpu -- bash -c 'ulimit -s 65536; exec ./app 20000 sleep 2000'");
  EXPECT_THAT(messages, HasSubstr("limit of 16,384 frames"));
}

TEST_F(Stitching, HandlerOnAnAlternateStackLeadsToTheInterruptedOne) {
  build("other_stacks.c");
  const Stacks stacks = record("-- ./app signal");
  EXPECT_TRUE(stacks.mostly(";__(restore_rt|kernel_rt_sigreturn);handler;busy;"));
  EXPECT_TRUE(stacks.without(kIncomplete)
                  .mostly(kToMain + "interrupted;raise;.*;__(restore_rt|kernel_rt_sigreturn);handler;busy;"));
}

TEST_F(Stitching, UntouchedPagesInAFrameDoNotEndTheWalk) {
  build("other_stacks.c");
  EXPECT_TRUE(
      record("-- ./app untouched").without(kIncomplete).mostly(kToMain + "far_down;under_untouched_pages;busy;"));
}

TEST_F(Stitching, CoroutinesAreWholeAtTheirOwnFirstFrame) {
  build("other_stacks.c");
  // Where a stack ends at a page that is not there, arm64's kernel loses the last bytes of one copy in twenty.
  const double least = is_aarch64() ? 0.85 : 0.95;
  EXPECT_TRUE(record("-- ./app context").mostly("^app;__start_?context;coroutine;busy;", least));
  EXPECT_TRUE(record("-- ./app fiber").mostly("^app;coroutine;busy;", least));
}

}  // namespace
}  // namespace prof::test
