// Recordings that go on: periods, checkpoints, pauses, and shipping the files.
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class LongRecording : public RecordingTest {
 protected:
  LongRecording() { build("shares.c"); }

  Stacks merged(const std::string& files, const std::string& options = "") const {
    return Stacks(must(fmt::format("prof report {} {} -o -", options, files)).out);
  }
  int count_of(const std::string& files) const { return std::stoi(must("ls " + files + " | wc -l").out); }
  /// Pauses or resumes, and waits until prof has said so `times` in all.
  void toggle(const Job& prof, int times) const {
    kill(prof.pid(), SIGUSR2);
    await(fmt::format("test $(grep -c SIGUSR2 log) = {}", times));
  }
};

TEST_F(LongRecording, PeriodsAreSelfContainedAndAddUpToTheWhole) {
  must("prof record --every 100ms -o 'p-%n.pb.gz' -- ./app 2; rm app");
  EXPECT_GE(count_of("p-*"), 8);
  expect_shares(merged("p-*"));
  EXPECT_GT(merged("p-*").total(), 1990);
  EXPECT_TRUE(merged("p-[3-7].pb.gz").mostly(kToMain + "work;"));
}

// Page faults are counted exactly, so one sample that is lost or doubled at any boundary shows.
TEST_F(LongRecording, EachSampleIsInExactlyOnePeriod) {
  build("awkward_time.c");
  must("prof record -e page-faults --period 1 --every 100ms -o 'p-%n.pb.gz' -- ./app faults");
  EXPECT_GE(count_of("p-*"), 8);
  EXPECT_EQ(merged("p-*").count(kToMain + "faults;touch;"), 2000);
}

TEST_F(LongRecording, DurationOfWholePeriodsLeavesNoSliverAndNamesHaveTimeAndPid) {
  const Job target = start("exec ./app 600");
  must(fmt::format("prof record --every 1s -d 2s -o '%p-%t-100%%.folded' -o plain.pb.gz -p {}", target.pid()));
  EXPECT_THAT(must("ls *.folded *.gz").out,
              testing::MatchesRegex(fmt::format("({}-2[0-9]{{7}}T[0-9]{{6}}Z-100%.folded\n){{2}}"
                                                "plain.1.pb.gz\nplain.2.pb.gz\n",
                                                target.pid())));
}

TEST_F(LongRecording, KeepRemovesOnlyItsOwnOldestAndOnlyAfterTheHook) {
  write("p.0.pb.gz", "another run's");
  write("ship it", "#!/bin/sh\nsleep 0.3; cp \"$2\" \"$1\"");
  const std::string log = must(
                              "chmod +x 'ship it'; mkdir 'far; away'\n"
                              R"(prof record --every 200ms --keep 2 -o p.pb.gz --after-write "'./ship it' 'far; away'")"
                              " -- ./app 1")
                              .err;
  EXPECT_EQ(count_of("p.*"), 3);
  EXPECT_TRUE(has("p.0.pb.gz"));
  EXPECT_EQ(count_of("far*"), std::ranges::count(log, '\n'));
  EXPECT_NEAR(merged("far*/*").total(), 1000, 50 + stolen_ms());
}

TEST_F(LongRecording, KeepSparesTheFilesThatTheHookFailedOn) {
  const Outcome outcome =
      run("prof record --every 100ms --keep 1 -o %n.folded --after-write 'test 2.folded !=' -- ./app 0.6");
  EXPECT_THAT(outcome.err, HasSubstr("failed on 2.folded (status 1)"));
  EXPECT_TRUE(has("2.folded"));
  EXPECT_EQ(count_of("*.folded"), 2);
}

TEST_F(LongRecording, HookGetsTheNameAsTextAndItsFailureIsTold) {
  must("prof record -o '$(touch run).folded' --after-write 'cp {} copy' -- ./app 0.1");
  EXPECT_TRUE(has("copy"));
  EXPECT_FALSE(has("run"));
  expect_refusal("prof record -q --after-write false -- ./app 0.01", 125, "--after-write failed on prof.pb.gz");
  expect_refusal("prof record --after-write nowhere -- ./app", 125, "cannot run 'nowhere'");
}

TEST_F(LongRecording, LabelsAreOnEverySampleAndSurviveConversion) {
  must("prof record --label service=a=b --label zone=x -- ./app 0.1; prof report -o copy.pb.gz");
  EXPECT_THAT(must("go tool pprof -tags copy.pb.gz 2>&1").out,
              testing::AllOf(ContainsRegex("service: Total[^\n]*\n[^\n]*100(.00)?%\\): a=b"), HasSubstr("zone")));
  expect_refusal("prof record --label pid=1 -- true", 125, "prof's own");
  expect_refusal("prof record --label zone -- true", 125, "KEY=VALUE");
  expect_refusal("prof record --keep 2 -- true", 125, "--every");
  expect_refusal("prof record --every 1s -o %x.folded -- true", 125, "stands for nothing");
}

TEST_F(LongRecording, KilledProfLeavesItsCheckpointAndTheEarlierProfile) {
  write("prof.pb.gz", "earlier");
  const Job target = start("exec ./app 600");
  Job prof = start(fmt::format("exec prof record --checkpoint 200ms -p {}", target.pid()));
  await("test $(prof report -o - | awk '{ n += $NF } END { print n + 0 }') -gt 800");
  kill(prof.pid(), SIGKILL);
  prof.wait();
  expect_shares(merged("prof.pb.gz"));
  EXPECT_THAT(must("prof report 2>&1").out, HasSubstr("checkpoint"));
  EXPECT_EQ(read("prof.pb.gz.old"), "earlier");
}

TEST_F(LongRecording, CheckpointThatHasGrownByPartsOpensInGoToolPprof) {
  const Job target = start("exec ./app 600");
  Job prof = start(fmt::format("exec prof record --checkpoint 100ms -p {}", target.pid()));
  // Each part is a gzip member, and so is the header.
  await(R"(cp prof.pb.gz copy.pb.gz && test $(LC_ALL=C grep -aoP '\x1f\x8b\x08\x00' copy.pb.gz | wc -l) -gt 2)");
  EXPECT_THAT(must("go tool pprof -top -nodefraction=0 -sample_index=samples copy.pb.gz").out,
              HasSubstr(fmt::format("of {} total", merged("copy.pb.gz").total())));
}

TEST_F(LongRecording, SignalReachesTheCommandWhileAWriteIsHeldUp) {
  must("mkfifo pipe");
  write("script", "trap 'touch got; exit 3' TERM; ./app 0.5; touch late; while :; do sleep 0.01; done");
  Job prof = start("exec prof record --every 100ms -o pipe -- sh script");
  await("test -e late");
  kill(prof.pid(), SIGTERM);
  await("test -e got");
  const Job reader = start("while :; do cat pipe; done");
  EXPECT_EQ(prof.wait().status, 3);
}

TEST_F(LongRecording, CheckpointsLeaveNoTraceInTheEnd) {
  const Outcome outcome =
      must("prof record --checkpoint 100ms -o - -o p.pb.gz --focus heavy -- sh -c 'sleep 0.3; ./app 0.6'");
  EXPECT_EQ(Stacks(outcome.out).total(), merged("p.pb.gz").total());
  EXPECT_NEAR(merged("p.pb.gz").total(), 450, 60 + stolen_ms());
  EXPECT_THAT(outcome.err, Not(HasSubstr("filters")));
}

TEST_F(LongRecording, DelayLeavesOutTheStartButNotItsMappings) {
  const Stacks stacks = record("--delay 0.7s -- sh -c 'cp app early; ./early 0.1; exec ./app 1.6'");
  EXPECT_TRUE(stacks.never("^early;"));
  EXPECT_TRUE(stacks.mostly(kToMain + "work;"));
  EXPECT_NEAR(stacks.total(), statistic("cpu_seconds") * 999, 40);
  EXPECT_LT(statistic("cpu_seconds"), statistic("elapsed_seconds") + 0.05);
}

TEST_F(LongRecording, SignalPausesAndResumes) {
  write("script",
        "cp app first; cp app hidden; ./first 0.3; touch 1; until test -e 2; do sleep 0.02; done\n"
        "./hidden 0.4; touch 3; until test -e 4; do sleep 0.02; done; ./app 0.3");
  for (const char* sampler : {"perf", "ptrace"}) {
    must("rm -f 1 2 3 4");
    Job prof = start(fmt::format("exec prof record -F 999 --sampler {} -o out.folded -- sh script 2>log", sampler));
    await("test -e 1");
    toggle(prof, 1);
    write("2", "");
    await("test -e 3");
    toggle(prof, 2);
    write("4", "");
    ASSERT_EQ(prof.wait().status, 0);
    const Stacks stacks(read("out.folded"));
    EXPECT_TRUE(stacks.never("^hidden;")) << sampler;
    EXPECT_TRUE(stacks.divide("^first;", "^app;", 0.5)) << sampler;
    if (sampler == std::string("perf")) {
      EXPECT_LT(stacks.total(), 900 + stolen_ms());
    }
  }
}

TEST_F(LongRecording, SignalToTheCommandsGroupIsNotForProf) {
  expect_shares(record("-- sh -c 'trap \"\" USR2; kill -USR2 0; exec ./app'"));
}

TEST_F(LongRecording, BlockedThreadKeepsItsStackInEveryPeriod) {
  build("waits.c");
  const Job target = start("exec ./app turns 600");
  await(fmt::format("grep -qx idle /proc/{}/task/*/comm", target.pid()));
  must(fmt::format("prof record --off-cpu --every 400ms -d 1.6s -o p.pb.gz -p {}", target.pid()));
  EXPECT_NEAR(merged("p.*.pb.gz").count(";idler;await_event;"), 1.6e6, 2e5 + 1e3 * stolen_ms());
  EXPECT_GT(merged("p.2.pb.gz").count(";idler;await_event;"), 1.5e5);
}

TEST_F(LongRecording, GeneratedCodeKeepsItsNamesAcrossPeriods) {
  build("stand_in_jit.c");
  for (const char* mode : {"reuse", "moved", "forked"}) {
    must(fmt::format("rm -f p.*; prof record --every 100ms -o p.pb.gz -- ./app {} 1.2", mode));
    EXPECT_TRUE(merged("p.*").mostly(";run;generated_(light|heavy);")) << mode;
    EXPECT_TRUE(merged("p.*").divide("generated_light", "generated_heavy", 0.25)) << mode;
  }
}

TEST_F(LongRecording, FilesOfDeadProcessesAreLetGo) {
  Job prof = start(
      "exec prof record -q --every 200ms -o p.pb.gz -- sh -c 'for n in $(seq 60); do cp app copy$n; ./copy$n 0.01; "
      "done\n"
      "touch done; until test -e again; do sleep 0.05; done; exec ./copy1'");
  await("test -e done");
  await(fmt::format("test $(ls /proc/{}/fd | wc -l) -lt $((30 + 3 * $(nproc --all)))", prof.pid()));
  write("again", "");
  ASSERT_EQ(prof.wait().status, 0);
  expect_shares(merged("p.*").matching("^copy1;"));
}

}  // namespace
}  // namespace prof::test
