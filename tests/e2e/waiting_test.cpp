// Where threads wait, who ends their waits, and who holds what in a dump.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Wakers : public RecordingTest {
 protected:
  void SetUp() override {
    if (run("prof doctor | grep -q '^ok   wakers'").status != 0) GTEST_SKIP() << "needs root, and tracefs";
  }

  Stacks wakers(const std::string& options) const { return Stacks(must("prof report --wakers -o - " + options).out); }
};

TEST_F(Wakers, WaitsForALockGoToItsHoldersByTheirShares) {
  build("locks.c");
  for (const std::string options : {"", "--sampler perf"}) {
    record("--wall -o out.pb.gz " + options + " -- ./app turns 10000");
    const Stacks stacks = wakers("out.pb.gz --focus 'victim;.*pthread_mutex_lock'");
    const double total = stacks.total();
    EXPECT_GT(stacks.count(kToMain + R"((brief|lengthy);.*mutex_unlock.*;\[waking\];$)") / total, 0.9)
        << stacks.heaviest();
    EXPECT_NEAR(stacks.count(";brief;") / total, 1.0 / 3, 0.12 + stolen_ms() / 500) << stacks.heaviest();
    EXPECT_NEAR(total, Stacks(read("out.folded")).count(R"(;victim;.*pthread_mutex_lock.*\[waiting\];$)"),
                0.001 * total);
  }
}

TEST_F(Wakers, QueueForALockGoesToItsHolderAndNotToTheNextInLine) {
  if (has_one_cpu()) GTEST_SKIP() << "needs two CPUs";
  build("locks.c");
  record("--wall -o out.pb.gz -- ./app queue 30000");
  const Stacks stacks = wakers("out.pb.gz --focus 'victim;.*pthread_mutex_lock'");
  EXPECT_GT(stacks.count(";(brief|lengthy);"), 0.8 * stacks.total()) << stacks.heaviest();
}

TEST_F(Wakers, AreNotMixedUpWhenOnlySomeHaveStacks) {
  build("locks.c");
  record("--wall -o out.pb.gz -- ./app turns 30");
  const Stacks stacks = wakers("out.pb.gz --focus 'victim;.*pthread_mutex_lock'");
  EXPECT_GT(stacks.count(";(brief|lengthy);"), stacks.total() / 2) << stacks.heaviest();
  EXPECT_EQ(stacks.count(R"(barrier_wait.*;\[waking\];$)"), 0) << stacks.heaviest();
}

TEST_F(Wakers, LongWaitIsTheWakersFromItsStartThroughCheckpointsAndMerges) {
  record("--wall --checkpoint 200ms -o out.pb.gz -- sh -c '(sleep 1.3; echo) | cat >/dev/null'");
  const Stacks stacks = wakers("out.pb.gz out.pb.gz --thread '^cat$' --focus read --to 1s");
  EXPECT_GT(stacks.count(R"(^sh;.*write;.*\[waking\];$)"), 0.9 * stacks.total()) << stacks.heaviest();
  EXPECT_GT(stacks.total(), 1e6);
  const Stacks sleeps = wakers("out.pb.gz --thread '^sleep$'");
  EXPECT_GT(sleeps.count(R"(^sleep;\[timer, exit or outside\];$)"), 1.25e6) << sleeps.heaviest();
}

TEST_F(Wakers, AreSeenFromInsideAPidNamespace) {
  build("spike.c");
  if (run("unshare -pf --mount-proc true").status != 0) GTEST_SKIP() << "needs a PID namespace";
  record("--off-cpu -o out.pb.gz -- ./app", "unshare -pf --mount-proc prof");
  EXPECT_THAT(
      must("prof report out.pb.gz --wakers --focus '^handle$' -n " + std::string(has_one_cpu() ? "2" : "1")).out,
      HasSubstr("[waking] pthread_mutex_unlock from compact"));
}

using WaitSites = RecordingTest;

TEST_F(WaitSites, AreRankedByTheCallAndTheProgramsOwnFrame) {
  build("spike.c", "-g");
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    must("rm -f out.* stats.json");
    record("--off-cpu --thread handler -o out.pb.gz -- ./app", prof);
    const std::string table = must("prof report out.pb.gz --by line").out;
    EXPECT_THAT(messages, HasSubstr("[blocked] usleep from serve  in app"));
    EXPECT_THAT(table, ContainsRegex(R"(\[blocked\] pthread_mutex_lock from handle \(spike.c:17\))"));
  }
  EXPECT_THAT(must("prof report out.pb.gz --json").out, HasSubstr(R"("name": "[waiting]")"));
  if (geteuid() == 0) expect_refusal("prof report out.pb.gz --wakers", 1, "only root.*sudo");
  EXPECT_THAT(must("prof top --wall -d 1.2 -- sleep 1.3").out, ContainsRegex(R"(\[blocked\] [a-z_]*sleep)"));
}

// A batch thread that a timer has woken waits for its rivals' turns to end.
TEST_F(WaitSites, WaitingForACpuIsApartFromBeingBlocked) {
  build("waits.c");
  write("script", R"(for rival in 1 2 3; do timeout 1.1 sh -c 'while :; do :; done' & done
    chrt -b 0 ./app hurried 600 & sleep 1; cut -d' ' -f2 /proc/$!/schedstat; kill $!; wait)");
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    if (prof != "prof" && !is_perf_event_for_all()) continue;
    must("rm -f out.* stats.json");
    record("--off-cpu --thread '^app$' -o out.pb.gz -- taskset -c 0 sh script > delay", prof);
    const std::string seconds =
        must("prof report out.pb.gz -n 0 | awk '/waiting for a CPU/ { sum += $2 } END { print sum + 0 }'").out;
    EXPECT_NEAR(std::stod(seconds), std::stod(read("delay")) / 1e9, 0.1 + stolen_ms() / 1e3) << prof;
    EXPECT_GT(std::stod(seconds), 0.1) << prof;
  }
}

using Deadlocks = RecordingTest;

TEST_F(Deadlocks, DumpNamesTheCycleAndTheOwnersAndGroupsTheRest) {
  build("locks.c");
  const bool has_namespace = run("unshare -pf true").status == 0;
  const Job target =
      start(fmt::format("exec {} ./app deadlock", has_namespace ? "unshare -pf --kill-child" : "timeout 600"));
  await(fmt::format("pgrep -P {} > pid && test $(grep -l '^State:.S' /proc/$(cat pid)/task/*/status | wc -l) = 23",
                    target.pid()));
  const std::string text = must("prof dump -p $(cat pid)").out;
  EXPECT_THAT(text,
              ContainsRegex("^deadlock of 2 threads:\n  thread [0-9]+ .left. waits for the mutex at 0x[0-9a-f]+, held "
                            "by thread [0-9]+ .right.\n  thread [0-9]+ .right. waits [^\n]* .left.\n\n"));
  EXPECT_THAT(text, ContainsRegex("waits for thread [0-9]+ .left. to exit\n"));
  EXPECT_THAT(text, ContainsRegex("\n20 threads of app [^#]*held by thread [0-9]+ .right.\n"));
  EXPECT_LT(std::ranges::count(text, '\n'), 60);
  EXPECT_EQ(must(R"(prof dump --json -p $(cat pid) | python3 -c 'import json, sys
dump = json.load(sys.stdin); names = {t["tid"]: t["name"] for t in dump["threads"]}
print(len(names), [[names[tid] for tid in cycle] for cycle in dump["deadlocks"]])')")
                .out,
            "23 [['left', 'right']]\n");
}

TEST_F(Deadlocks, LockThatChangesHandsIsNone) {
  build("locks.c");
  const Job target = start("while :; do ./app turns 2000 & echo $! > new; mv new pid; wait; done");
  await("test -e pid");
  EXPECT_THAT(run("for round in $(seq 15); do prof dump -p $(cat pid); done").out,
              testing::AllOf(HasSubstr("held by thread"), Not(HasSubstr("deadlock of"))));
}

}  // namespace
}  // namespace prof::test
