// Stacks that the snapshot does not hold: deep ones, and those that go on elsewhere.
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

// How many samples are read in time depends on the machine's load. So these tests ask that whatever is stitched is
// right, and that stitching does happen; the share is a benchmark's business.
using Stitching = RecordingTest;

TEST_F(Stitching, DeepStackIsCompletedLabelledAndCounted) {
  build("deep_recursion.c");
  const Stacks stacks = record("-o out.pb.gz -- ./app 4200");
  EXPECT_TRUE(stacks.matching(";leaf_a;").without(kIncomplete).mostly(kToMain + "caller_a;sink;", 1));
  const Stacks annotated(must("prof report out.pb.gz --annotate -o -").out);
  EXPECT_EQ(statistic("stitched"), annotated.count(R"(;\[stitched\];)"));
  EXPECT_EQ(annotated.matching(";main;.*;leaf_a;").without(R"(;\[stitched\];)").total(), 0);
  EXPECT_EQ(must("grep ';main;.*;leaf_a ' out.folded | grep -o sink | wc -l").out, "4201\n");
  EXPECT_THAT(messages, HasSubstr("stitched"));
}

TEST_F(Stitching, CallersThatTakeTurnsAreNotMixedUp) {
  build("deep_recursion.c");
  const Stacks stacks = record("-- ./app 400 alternate");
  EXPECT_GT(stacks.count(";caller_a;.*;leaf_a;"), 50);
  EXPECT_GT(stacks.count(";caller_b;.*;leaf_b;"), 50);
  // At each of the six changes of caller, the samples of the last 2 ms may be misplaced.
  EXPECT_LE(stacks.count(";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;"), 18);
}

TEST_F(Stitching, CallersThatChangeFasterThanAReadAreLeftOut) {
  build("deep_recursion.c");
  const Stacks stacks = record("-- ./app 400 flicker");
  EXPECT_GT(stacks.count(kIncomplete + ".*leaf_[ab];"), 100);
  // Until a read has found the second caller, nothing shows that there is one. On a busy machine one read can serve a
  // few samples.
  EXPECT_LT(stacks.count(";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;"), stacks.total() / 20);
}

TEST_F(Stitching, CanBeSwitchedOff) {
  build("deep_recursion.c");
  EXPECT_TRUE(
      record("--no-stitch --stack-size 8K -- ./app 100").mostly(R"(^app;\[incomplete\];(sink;){14,17}leaf_a;)"));
  EXPECT_EQ(statistic("stitched"), 0);
  EXPECT_THAT(messages, HasSubstr("stopped in app: the stack is deeper than the 8 KiB snapshot; raise --stack-size"));
}

TEST_F(Stitching, HistoryCompletesWhatCanNoLongerBeRead) {
  // An ordinary user cannot read the memory of a process that has made itself undumpable, with prctl(4, 0).
  must(
      "gcc -O2 -shared -fPIC -Dmain=descend $W/deep_recursion.c -o libdeep.so; echo 'int descend(); int main(int c, "
      "char** v)"
      " { prctl(4, 0); return descend(c, v); }' | gcc -w -xc - -o app -L. -ldeep -Wl,-rpath,.");
  const Stacks stacks = record("--stack-size 24K -- ./app 300 climb", ordinary_prof());
  EXPECT_EQ(statistic("stitched_live"), 0);
  EXPECT_GT(statistic("stitched_history"), 100);
  EXPECT_TRUE(stacks.mostly(";descend;caller_a;sink;", 0.9));
}

TEST_F(Stitching, BeyondTheDepthLimitTheStackIsLabelled) {
  build("deep_recursion.c");
  record("-F 200 -- bash -c 'ulimit -s 65536; exec ./app 20000'");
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
