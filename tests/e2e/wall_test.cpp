// Time off the CPU.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

const std::string kWaiting = R"(\[waiting\];$)";

class Wall : public RecordingTest {
 protected:
  /// The totals of `waits turns`, in microseconds. A busy machine only adds waiting.
  void expect_turns(const Stacks& stacks, const std::string& how) const {
    const double elapsed = statistic("elapsed_seconds") * 1e6;
    const int64_t waits = stacks.count(kToMain + "await_event;.*" + kWaiting);
    const int64_t work = stacks.matching(kToMain + "compute;").without(kWaiting).total();
    EXPECT_NEAR(work, 3e5, 6e4) << how << stacks.heaviest();
    EXPECT_GT(waits, 2.2 * work) << how << stacks.heaviest();
    EXPECT_LT(waits + work, 1.05 * elapsed) << how;
    EXPECT_NEAR(stacks.count(";start_thread;idler;await_event;.*" + kWaiting), elapsed, 0.15 * elapsed)
        << how << stacks.heaviest();
    EXPECT_EQ(statistic("exit_status"), 0) << how;
  }
};

TEST_F(Wall, WorkAndWaitsAddUpForEveryUserAndSampler) {
  build("waits.c", "-fno-omit-frame-pointer");
  expect_turns(record("--wall -- ./app turns"), "perf");
  must("rm -f out.folded stats.json");
  expect_turns(record("--wall -- ./app turns", ordinary_prof()), "ordinary");
  expect_turns(record("--wall --sampler ptrace -- ./app turns"), "ptrace");
}

TEST_F(Wall, ThreadThatIsBlockedThroughoutAnAttachAppears) {
  build("waits.c");
  const Job target = start("exec ./app turns 600");
  await(fmt::format("grep -qx idle /proc/{}/task/*/comm", target.pid()));
  const Stacks stacks = record(fmt::format("--off-cpu -p {} -d 0.7", target.pid()));
  EXPECT_NEAR(stacks.count(";idler;await_event;"), statistic("elapsed_seconds") * 1e6, 1e5);
  EXPECT_EQ(stacks.without(kWaiting).total(), 0);
}

// On arm64 that is a function with no frame, whose return address is in a register that /proc does not show.
TEST_F(Wall, ThreadThatWaitsForAMutexHasAWholeStack) {
  build("waits.c");
  const Job target = start("exec ./app locked");
  await(fmt::format("grep -qx idle /proc/{0}/task/*/comm && grep -q '^State:.S' /proc/{0}/status", target.pid()));
  const Stacks stacks = record(fmt::format("--off-cpu --no-inline -p {} -d 0.3", target.pid()));
  EXPECT_TRUE(stacks.without(";idler;").mostly(kToMain + "deadlock;pthread_mutex_lock;[^;]*lock_wait;", 1));
}

TEST_F(Wall, ShortWaitsAreNeitherInterruptedNorMissed) {
  build("waits.c");
  const Stacks stacks = record("--off-cpu -F 200 -- ./app hurried 0.02", ordinary_prof());
  EXPECT_EQ(statistic("exit_status"), 0);
  EXPECT_NEAR(stacks.total() / 1e6 / statistic("elapsed_seconds"), 1, 0.3);
}

TEST_F(Wall, IsSuggestedForAProgramThatMostlyWaits) {
  build("waits.c");
  record("-- ./app turns 0.1");
  EXPECT_THAT(messages, HasSubstr("--wall"));
}

}  // namespace
}  // namespace prof::test
