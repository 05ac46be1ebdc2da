// Each fault gets one line with its cause and its fix, and the exit status that scripts rely on.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Refusals = RecordingTest;

TEST_F(Refusals, CommandThatCannotRun) {
  must("touch plain; printf '#!/no/such/shell\\n' > script; chmod +x script");
  expect_refusal("prof record -- no-such-command", 127, "not found in PATH");
  expect_refusal("prof record -- ./missing", 127, "not found");
  expect_refusal("prof record -- ./plain", 126, "permission denied.*chmod");
  expect_refusal("prof record -- ./script", 126, "interpreter");
  EXPECT_FALSE(has("prof.pb.gz"));
}

TEST_F(Refusals, NonsensicalOptions) {
  for (const std::string option : {"-F 0",
                                   "-F -5",
                                   "-F fast",
                                   "-F 1.5",
                                   "-d 0",
                                   "-d -1s",
                                   "-d soon",
                                   "-d 5x",
                                   "-d nan",
                                   "-d inf",
                                   "--stack-size 1G",
                                   "-e nothing",
                                   "--value nothing",
                                   "--format nothing",
                                   "--nothing",
                                   "--period 5",
                                   "--jit=cobol",
                                   "-e page-faults -F 5",
                                   "-o out.unknown",
                                   "--debug-dir nowhere"}) {
    expect_refusal("prof record " + option + " -- touch ran", 125, "");
    EXPECT_FALSE(has("ran")) << option;
  }
  expect_refusal("prof record -F 0 -p $$", 2, "-F '0'");
  expect_refusal("prof record -p none", 2, "-p 'none'");
  expect_refusal("prof record", 2, "nothing to record");
  expect_refusal("prof record -p $$ -- true", 125, "both");
  expect_refusal("prof nothing", 2, "no command");
}

TEST_F(Refusals, ProcessThatIsGone) { expect_refusal("true & wait; prof record -p $!", 1, "no process"); }

TEST_F(Refusals, ProcessOfAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to start processes as two users";
  const Job roots = start("exec sleep 60");
  expect_refusal(fmt::format("{} record -p {}", ordinary_prof(), roots.pid()), 1, "belongs to another user.*sudo");
}

TEST_F(Refusals, PerfEventForbiddenBySeccomp) {
  build("refuse_perf.c");
  expect_refusal("./app prof record --sampler perf -- touch ran", 125, "seccomp");
  EXPECT_FALSE(has("ran"));
}

TEST_F(Refusals, UnwritableOutputBeforeTheCommandStarts) {
  must("mkdir folder.folded; mkdir -m 555 locked");
  expect_refusal("prof record -o nowhere/out.folded -- touch ran", 125, "nowhere/out.folded.*create its folder");
  expect_refusal("prof record -o folder.folded -- touch ran", 125, "is a directory");
  expect_refusal("prof record --stats nowhere/stats.json -- touch ran", 125, "nowhere/stats.json");
  expect_refusal(ordinary_prof() + " record -o locked/out.folded -- touch ran", 125, "permission denied");
  EXPECT_FALSE(has("ran"));
}

TEST_F(Refusals, FullDiskIsReportedAndTheProfileIsSavedElsewhere) {
  build("shares.c");
  expect_refusal("TMPDIR=. prof record -o /dev/full -- ./app", 125, "no space left.*saved in ./prof-");
  expect_shares(Stacks(must("prof report prof-*.pb.gz -o -").out));
}

TEST_F(Refusals, FailedWriteLeavesTheOldFileWhole) {
  build("shares.c");
  write("out.pb.gz", "earlier");
  const Outcome outcome =
      run("set -o pipefail; TMPDIR=. prlimit --fsize=100 prof record -o out.pb.gz -- ./app 0.1 2>&1 | cat");
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.out, HasSubstr("cannot write out.pb.gz: file too large"));
  EXPECT_EQ(must("cat out.pb.gz; echo; ls -A -I .cache").out, "earlier\napp\nout.pb.gz\n");
}

TEST_F(Refusals, ReportOfSomethingThatIsNoProfile) {
  must(
      "prof record -q -o good.pb.gz -- true; head -c 60 good.pb.gz > cut.pb.gz; : > empty.pb.gz; echo 'Dear sir' > "
      "text.pb.gz");
  expect_refusal("prof report", 1, "prof.pb.gz: no such file");
  expect_refusal("prof report cut.pb.gz", 1, "cut.pb.gz: it is cut short");
  expect_refusal("prof report empty.pb.gz", 1, "it is empty");
  expect_refusal("prof report text.pb.gz", 1, "not a pprof profile.*line 1");
  expect_refusal("prof report good.pb.gz --value wall", 1, "samples, cpu");
}

}  // namespace
}  // namespace prof::test
