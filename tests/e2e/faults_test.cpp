// What goes wrong in the field while a recording runs.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Faults = RecordingTest;

TEST_F(Faults, TargetDiesDuringTheAttach) {
  build("crowd.c");
  for (const char* sampler : {"perf", "ptrace"}) {
    for (const char* wait : {"0", "0.004", "0.008", "0.015", "0.03"}) {
      const Outcome outcome = run(fmt::format(
          "rm -f ready out.folded; ./app threads 500 1 & target=$!; until test -e ready; do sleep 0.01; done\n"
          "(sleep {}; kill -9 $target) & exec prof record -q --sampler {} -o out.folded -p $target",
          wait, sampler));
      EXPECT_EQ(outcome.status, has("out.folded") ? 0 : 1) << sampler << wait << outcome.err;
      if (outcome.status != 0) {
        EXPECT_THAT(outcome.err, ContainsRegex("has exited|there is no process")) << sampler << wait;
      }
    }
  }
}

TEST_F(Faults, SetuidProgramEndsItsSamplingAndThatIsSaid) {
  if (geteuid() != 0 ||
      run("findmnt -nT . -o OPTIONS | grep nosuid || grep 'NoNewPrivs:.1' /proc/self/status").status == 0)
    GTEST_SKIP() << "needs to make a setuid program";
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  build("shares.c");
  must("cp app raised; chmod u+s raised");
  record("-- ./raised 0.1", ordinary_prof());
  EXPECT_THAT(messages, ContainsRegex("sampling of raised ended[^\n]*setuid"));
  const Stacks stacks = record("-- sh -c './raised 0.4; ./app'", ordinary_prof());
  EXPECT_THAT(messages, ContainsRegex("sampling of raised ended[^\n]*setuid"));
  EXPECT_THAT(messages, Not(HasSubstr("sampling of app")));
  expect_shares(stacks);
}

TEST_F(Faults, FullDiskCostsSomePeriodsButNotTheRecording) {
  if (run("unshare --mount true").status != 0) GTEST_SKIP() << "needs a mount namespace";
  build("shares.c");
  write("load", R"(
    ./app 600 & trap "kill $!" EXIT
    until test -e disk/p.2.pb.gz; do sleep 0.02; done
    until grep -q 'no space' log; do cat /dev/zero >>disk/filler 2>/dev/null; sleep 0.02; done
    cp disk/p.1.pb.gz first.pb.gz; rm disk/filler; before=$(ls disk | wc -l)
    until test $(ls disk | wc -l) -gt $((before + 1)); do sleep 0.02; done)");
  const Outcome outcome =
      run("mkdir disk; unshare --mount sh -c 'mount -t tmpfs -o size=1m none disk\n"
          "TMPDIR=$PWD prof record --every 300ms -o disk/p.pb.gz -- sh load 2>log; echo $?; cp -r disk copy'");
  EXPECT_EQ(outcome.out, "125\n");
  EXPECT_THAT(read("log"), ContainsRegex("no space[^\n]*saved in[^\n]*\n(.*\n)*.*wrote"));
  must("cmp first.pb.gz copy/p.1.pb.gz; ! ls -A copy | grep tmp");
  expect_shares(Stacks(must("prof report copy/* prof-*.pb.gz -o -").out).matching("^app;"));
}

TEST_F(Faults, MoreThreadsThanTheHardLimitOnDescriptorsAllows) {
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  build("crowd.c");
  const std::string prof = ordinary_prof();
  Job target = start("exec " + prof.substr(0, prof.rfind(' ') + 1) + "./app threads 300 6");
  await("test -e ready");
  Job recording = start(fmt::format(
      "ulimit -n $((60 + 4 * $(nproc --all))); exec {} record --threads -o out.folded -p {}", prof, target.pid()));
  await(fmt::format("grep -qx prof-reader /proc/{}/task/*/comm", recording.pid()));
  write("go", "");
  const double charged = std::stod(target.wait().out) / 1e6;
  ASSERT_EQ(recording.wait().status, 0);
  EXPECT_NEAR(Stacks(read("out.folded")).total(), charged, charged * 0.15 + stolen_ms());
  EXPECT_GE(std::stoi(must("grep ';work' out.folded | cut -d';' -f2 | sort -u | wc -l").out), 290);
}

TEST_F(Faults, DescriptorsRunOutAndTheProfileIsStillWritten) {
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  build("shares.c");
  const Stacks stacks = record("-- sh -c './app; for n in $(seq 80); do cp app copy$n; ./copy$n 0.005; done'",
                               "ulimit -n $((40 + 2 * $(nproc --all))); " + ordinary_prof());
  expect_shares(stacks.matching("^app;"), "^app;.*;main;");
  EXPECT_THAT(messages, ContainsRegex("ran out of descriptors[^\n]*ulimit -n"));
}

TEST_F(Faults, TwoProfilersShareATarget) {
  build("shares.c");
  const Job target = start("exec ./app 600");
  for (const char* samplers : {"perf perf", "perf ptrace", "ptrace ptrace"}) {
    must(
        fmt::format("n=0; for sampler in {}; do n=$((n + 1))\n"
                    "prof record -F 499 --sampler $sampler -d 1.5 -o $n.folded -p {} & pids=\"$pids $!\"; done\n"
                    "for pid in $pids; do wait $pid || exit 1; done",
                    samplers, target.pid()));
    for (const char* file : {"1.folded", "2.folded"})
      EXPECT_TRUE(Stacks(read(file)).mostly(kToMain + "work;")) << samplers;
  }
  EXPECT_TRUE(target.is_running());
}

}  // namespace
}  // namespace prof::test
