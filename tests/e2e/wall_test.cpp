// Time off the CPU.
#include <fmt/format.h>

#include <sstream>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

const std::string kWaiting = R"(\[waiting\];$)";

class Wall : public RecordingTest {
 protected:
  /// Records `awkward_time`, with what it prints in `measured`.
  Stacks record_awkward(const std::string& options, const std::string& mode, const std::string& prof) {
    must("rm -f out.folded stats.json");
    Stacks stacks = record(fmt::format("--wall {} -- ./app {} > measured", options, mode), prof);
    std::istringstream(read("measured")) >> measured[0] >> measured[1];
    return stacks;
  }

  /// A busy machine makes everything longer, so the program's own clock is the measure.
  void expect_turns(const std::string& options, const std::string& prof) {
    SCOPED_TRACE(prof + options);
    const double stolen_before = stolen_ms();
    const Stacks stacks = record_awkward(options, "turns", prof);
    const double stolen = 1e3 * (stolen_ms() - stolen_before);
    const Stacks computing = stacks.matching(kToMain + "turns;compute;");
    const double both = measured[0] + measured[1];
    EXPECT_GT(computing.without(kWaiting).total(), 2.5e5 - stolen) << stacks.heaviest();
    EXPECT_LT(computing.without(kWaiting).total(), 3.4e5 + stolen) << stacks.heaviest();
    EXPECT_NEAR(computing.total(), measured[0], 0.1 * both + stolen) << stacks.heaviest();
    EXPECT_NEAR(stacks.count(kToMain + "turns;long_nap;.*" + kWaiting), measured[1], 0.1 * both + stolen)
        << stacks.heaviest();
    EXPECT_NEAR(stacks.count(";start_thread;sleeper;long_nap;.*" + kWaiting), both, 0.05 * both + stolen)
        << stacks.heaviest();
  }

  std::array<double, 2> measured{};
};

TEST_F(Wall, WorkAndWaitsAddUpForEveryUserAndSampler) {
  build("awkward_time.c", "-fno-omit-frame-pointer");
  expect_turns("", "prof");
  expect_turns("", ordinary_prof());
  expect_turns("--sampler ptrace", "prof");
}

TEST_F(Wall, ShortWaitsAmongLongOnesKeepTheirOwnTime) {
  build("awkward_time.c");
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    const Stacks stacks = record_awkward("", "naps", prof);
    const double stolen = 1e3 * stolen_ms() / std::min(measured[0], measured[1]);
    const Stacks waits = stacks.matching(kWaiting);
    EXPECT_NEAR(waits.count(kToMain + "naps;short_nap;") / measured[0], 0.9, 0.2 + stolen) << prof << stacks.heaviest();
    EXPECT_NEAR(waits.count(kToMain + "naps;long_nap;") / measured[1], 1, 0.2 + stolen) << prof << stacks.heaviest();
    // The kernel starts the CPU clock before it tells of a switch, so part of each switch is both work and waiting.
    EXPECT_GT(stacks.total() / (measured[0] + measured[1]), 0.95 - stolen) << prof << stacks.heaviest();
    EXPECT_LT(waits.total() / (measured[0] + measured[1]), 1.02 + stolen) << prof << stacks.heaviest();
  }
}

TEST_F(Wall, ThreadThatIsRenamedInItsSleepKeepsItsStack) {
  build("awkward_time.c");
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    const Stacks stacks = record_awkward("", "renamed", prof);
    EXPECT_GT(stacks.count(";start_thread;sleeper;long_nap;"), 9.5e5) << prof << stacks.heaviest();
  }
}

// On x86-64 vfork keeps its return address in a register, since the child overwrites the stack.
TEST_F(Wall, ParentOfVforkWaitsWithAWholeStack) {
  build("awkward_time.c");
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    const Stacks stacks = record_awkward("", "vfork", prof);
    EXPECT_GT(stacks.count(kToMain + "spawn;_*vfork;.*" + kWaiting), 3.8e5 - 1e3 * stolen_ms())
        << prof << stacks.heaviest();
    EXPECT_GT(stacks.count(kToMain + "spawn;compute;"), 3.5e5 - 1e3 * stolen_ms()) << prof << stacks.heaviest();
  }
}

TEST_F(Wall, TimeWhileTheRingsAreFullIsNeitherDroppedNorMultiplied) {
  if (has_one_cpu()) GTEST_SKIP() << "needs two CPUs";
  build("awkward_time.c");
  must("cp app flood");
  // One process fills the rings with mappings, and another with switches.
  write("script", "kill -STOP $1; ./flood remap & ./app naps > measured; wait; kill -CONT $1");
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    if (prof != "prof" && !is_perf_event_for_all()) continue;  // It would have no rings.
    must("rm -f out.folded stats.json measured");
    const Stacks stacks = record("--sampler perf --wall -- sh -c 'exec sh script $PPID'", prof);
    std::istringstream(read("measured")) >> measured[0] >> measured[1];
    EXPECT_GT(stacks.count(R"(^app;\[lost\];)"), 0) << prof << stacks.heaviest();
    EXPECT_NEAR(stacks.count("^app;") / (measured[0] + measured[1]), 1, 0.1 + stolen_ms() / 1e3)
        << prof << stacks.heaviest();
    EXPECT_LT(stacks.count("^flood;"), statistic("elapsed_seconds") * 1.05e6) << prof << stacks.heaviest();
    EXPECT_NEAR(stacks.count("^sh;.*" + kWaiting) / 1e6 / statistic("elapsed_seconds"), 1, 0.15)
        << prof << stacks.heaviest();
  }
}

TEST_F(Wall, ThreadThatIsBlockedThroughoutAnAttachAppears) {
  build("waits.c");
  const Job target = start("exec ./app turns 600");
  await(fmt::format("grep -qx idle /proc/{}/task/*/comm", target.pid()));
  const Stacks stacks = record(fmt::format("--off-cpu -p {} -d 0.7", target.pid()));
  EXPECT_NEAR(stacks.count(";idler;await_event;"), statistic("elapsed_seconds") * 1e6, 1e5 + 1e3 * stolen_ms());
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
