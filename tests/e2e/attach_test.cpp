// Attaching to running processes.
#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Attach : public RecordingTest {
 protected:
  void await_exec(const Job& job, const std::string& name) const {
    await(fmt::format("grep -qx {} /proc/{}/comm", name, job.pid()));
  }
  void await_sampling(const Job& prof) const {
    await(fmt::format("grep -qx prof-reader /proc/{}/task/*/comm", prof.pid()));
  }

  void expect_each_thread_once(const std::string& arguments) {
    build("thread_births.c");
    Job target = start("exec ./app " + arguments);
    await("test -e ready");
    Job prof =
        start(fmt::format("ulimit -Sn 256; touch begin; exec prof record --threads -o out.folded -p {}", target.pid()));
    await_sampling(prof);
    write("go", "");
    const int workers = std::stoi(target.wait().out);
    ASSERT_EQ(prof.wait().status, 0);
    // Each worker runs for 30 ms, and loses up to one period on each CPU. Missed it has none; doubled, about 60.
    const std::string counts = must(
                                   "awk -F';' '/;newborn/ { n = split($NF, w, \" \"); sum[$2] += w[n] } "
                                   "END { for (t in sum) if (sum[t] > 10) { seen++; if (sum[t] > 50) doubled++ } "
                                   "print seen + 0, doubled + 0 }' out.folded")
                                   .out;
    EXPECT_EQ(counts, fmt::format("{} 0\n", workers));
  }
};

TEST_F(Attach, SamplesForTheDurationAndLeavesTheTargetRunning) {
  build("shares.c");
  const Job target = start("exec ./app 60");
  await_exec(target, "app");
  expect_shares(record(fmt::format("-p {} -d 0.7s", target.pid())));
  EXPECT_GE(statistic("elapsed_seconds"), 0.7);
  EXPECT_TRUE(target.is_running());
}

TEST_F(Attach, SeveralProcessesUntilTheLastExits) {
  build("shares.c");
  must("cp app second");
  const Job first = start("until test -e go; do sleep 0.02; done; exec ./app 0.2");
  const Job second = start("until test -e go; do sleep 0.02; done; exec ./second 0.6");
  Job prof = start(fmt::format("exec prof record -o out.folded -p {0} -p {1},{0}", first.pid(), second.pid()));
  await_sampling(prof);
  write("go", "");
  EXPECT_EQ(prof.wait().status, 0);
  EXPECT_TRUE(Stacks(read("out.folded")).divide("^app;.*;work;", "^second;.*;work;", 0.25));
}

TEST_F(Attach, InterruptOrTerminateEndsItAndWritesTheProfile) {
  build("shares.c");
  const Job target = start("exec ./app 60");
  await_exec(target, "app");
  for (const int number : {SIGINT, SIGTERM}) {
    Job prof = start(fmt::format("rm -f out.folded; exec prof record -o out.folded -p {}", target.pid()));
    await_sampling(prof);
    must("./app 0.4");
    kill(prof.pid(), number);
    EXPECT_EQ(prof.wait().status, 0);
    expect_shares(Stacks(read("out.folded")));
    EXPECT_TRUE(target.is_running());
  }
}

TEST_F(Attach, ThreadsBornMeanwhileAreEachSampledOnce) { expect_each_thread_once("400"); }
TEST_F(Attach, WorksAfterTheMainThreadHasExited) { expect_each_thread_once("4 leaderless"); }

TEST_F(Attach, DeletedProgramIsStillNamedForItsOrdinaryOwner) {
  build("shares.c");
  const std::string prof = ordinary_prof();
  const Job target = start("exec " + prof.substr(0, prof.rfind(' ') + 1) + "./app 60");
  await_exec(target, "app");
  must("rm app; gcc -O2 -DHEAVY=impostor $W/shares.c -o app");
  expect_shares(record(fmt::format("-p {} -d 0.6", target.pid()), prof));
}

TEST_F(Attach, StatusLineAppearsOnlyOnATerminal) {
  build("shares.c");
  const Job target = start("exec ./app 60");
  const std::string command = fmt::format("prof record -p {} -d 0.6", target.pid());
  EXPECT_THAT(must(command).err, Not(HasSubstr("recording for")));
  EXPECT_THAT(must("script -qec '" + command + "' /dev/null").out,
              ContainsRegex("recording for [01] s: [1-9][0-9]* samples"));
}

}  // namespace
}  // namespace prof::test
