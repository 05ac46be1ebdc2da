// A wrapped command runs as it would have alone.
#include <fcntl.h>

#include <csignal>

#include "tests/e2e/recording_test.h"
#include "tests/support/terminal.h"

namespace prof::test {
namespace {

class Wrapping : public RecordingTest {
 protected:
  /// Sends a signal in some way to a command that counts them, and gives the counts.
  template <class Send>
  std::string counts_after(Send send, const std::string& on_terminal = "") {
    build("count_signals.c");
    must("rm -f ready got done");
    Job job(folder(), "exec prof record -o out.folded -- ./app", on_terminal);
    await("test -e ready");
    send(job.pid());
    await("test -e got");
    write("done", "");
    EXPECT_EQ(job.wait().status, 0);
    EXPECT_TRUE(Stacks(read("out.folded")).mostly(";main;"));
    return read("counts");
  }

  Terminal terminal;
};

TEST_F(Wrapping, StreamsAndStatusPassThrough) {
  const Outcome outcome = run("echo in | prof record -q -o out.folded -- sh -c 'cat; echo err >&2; exit 7'");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "in\n");
  EXPECT_EQ(outcome.err, "err\n");
  EXPECT_TRUE(has("out.folded"));
}

TEST_F(Wrapping, JitSwitchesAddToTheUsersOwnAndCanBeLeftOut) {
  const std::string show = " -- printenv NODE_OPTIONS JITDUMPDIR DOTNET_PerfMapEnabled";
  const std::string own = "NODE_OPTIONS=--no-warnings JITDUMPDIR=/mine DOTNET_PerfMapEnabled=0 ";
  EXPECT_THAT(must(own + "prof record --jit=node" + show).out,
              testing::MatchesRegex("--perf-basic-prof .*--no-warnings\n/mine\n0\n"));
  EXPECT_THAT(must("prof record -- env").out, Not(ContainsRegex("NODE_OPTIONS|PYTHONPERFSUPPORT|JAVA_TOOL_OPTIONS")));
  EXPECT_EQ(must("prof record --jit=off -- env | grep -v ^_=").out, must("env | grep -v ^_=").out);
}

TEST_F(Wrapping, FolderForJitdumpsIsThereAndGoesAfterwards) {
  const std::string use = R"( -- sh -c 'mkdir "$JITDUMPDIR/.debug" && printf %s "$JITDUMPDIR"')";
  EXPECT_NE(run("test -e " + must("prof record" + use).out).status, 0);
  must("rmdir " + must("prof record --keep-jit-files" + use).out + "{/.debug,}");
  EXPECT_NE(run("test -e " + must("prof record --keep-jit-files -- printenv JITDUMPDIR").out).status, 0);
}

TEST_F(Wrapping, CommandNeedsNoSeparatorAndKeepsItsOwnOptions) {
  EXPECT_EQ(must("prof record -q echo -o x -- -F").out, "-o x -- -F\n");
}

TEST_F(Wrapping, DescriptorsLimitsAndSignalDispositionsAreInherited) {
  const std::string setting =
      "trap '' HUP; ulimit -Sn 200; exec 7</dev/null <&-; env --ignore-signal=CHLD --block-signal=USR1 ";
  for (const std::string command :
       {"grep -hE '^Sig(Blk|Ign)|^Max|^Umask' /proc/self/status /proc/self/limits", "ls /proc/self/fd"}) {
    EXPECT_EQ(must(setting + "prof record -- " + command).out, must(setting + command).out);
  }
}

TEST_F(Wrapping, ProfileOnStandardOutputMovesTheCommandsToStandardError) {
  build("shares.c");
  const Outcome outcome = must("prof record -q -o - -- sh -c 'echo mine; exec ./app'");
  EXPECT_EQ(outcome.err, "mine\n");
  expect_shares(Stacks(outcome.out));
}

TEST_F(Wrapping, CrashedOrKilledCommandStillYieldsItsProfile) {
  build("shares.c");
  for (const int number : {SIGSEGV, SIGKILL}) {
    EXPECT_EQ(run("ulimit -c 0; prof record -o out.folded -- ./app 0.3 " + std::to_string(number)).status,
              128 + number);
    expect_shares(Stacks(read("out.folded")));
    must("rm out.folded");
  }
}

TEST_F(Wrapping, CtrlCReachesTheCommandOnce) {
  EXPECT_EQ(counts_after([&](int /*pid*/) { terminal.type("\x03"); }, terminal.path()), "INT 1 TERM 0 HUP 0");
}

TEST_F(Wrapping, InterruptSentToTheGroupOrToProfAloneArrivesOnce) {
  EXPECT_EQ(counts_after([](int pid) { kill(-pid, SIGINT); }), "INT 1 TERM 0 HUP 0");
  EXPECT_EQ(counts_after([](int pid) { kill(pid, SIGINT); }), "INT 1 TERM 0 HUP 0");
}

TEST_F(Wrapping, TerminateAndHangUpArePassedOn) {
  const auto send_both = [](int pid) {
    kill(pid, SIGTERM);
    kill(pid, SIGHUP);
  };
  EXPECT_EQ(counts_after(send_both), "INT 0 TERM 1 HUP 1");
}

TEST_F(Wrapping, CtrlZStopsTheJobAndItResumes) {
  build("count_signals.c");
  Job shell(folder(), "set -m; prof record -o out.folded -- ./app; echo $? > stopped; touch done; fg", terminal.path());
  await("test -e ready");
  terminal.type("\x1a");
  EXPECT_EQ(shell.wait().status, 0);
  EXPECT_EQ(read("stopped"), std::to_string(128 + SIGTSTP) + "\n");
  EXPECT_TRUE(Stacks(read("out.folded")).mostly(";main;"));
}

TEST_F(Wrapping, DurationWritesTheProfileAndLetsTheCommandRunOn) {
  const Outcome outcome =
      run("prof record -d 300ms -o out.folded -- sh -c 'until test -e out.folded; do :; done; exit 9'");
  EXPECT_EQ(outcome.status, 9);
  EXPECT_THAT(Stacks(read("out.folded")).total(), testing::Gt(10));
}

TEST_F(Wrapping, CommandRunsOnIfProfIsKilled) {
  build("count_signals.c");
  Job job = start("exec prof record -- ./app");
  await("test -e ready");
  kill(job.pid(), SIGKILL);
  EXPECT_EQ(job.wait().status, 128 + SIGKILL);
  write("done", "");
  await("test -s counts");
  EXPECT_EQ(read("counts"), "INT 0 TERM 0 HUP 0");
}

TEST_F(Wrapping, ChildrenThatOutliveTheCommandGetAWarningOrAreWaitedFor) {
  build("shares.c");
  record("-- sh -c './app 30 & sleep 0.2'");
  EXPECT_THAT(messages, ContainsRegex(R"(warning: .*app \([0-9]+\) still running; --wait-children)"));
  EXPECT_GT(record("--wait-children -- sh -c './app 0.5 &'").count(";main;work;"), 400);
  EXPECT_THAT(messages, Not(HasSubstr("still running")));
}

}  // namespace
}  // namespace prof::test
