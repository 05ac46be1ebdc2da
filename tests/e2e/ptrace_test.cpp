// The ptrace sampler, and `prof dump`.
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "core/machine/interrupted_call.h"
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Ptrace : public RecordingTest {
 protected:
  Ptrace() { must("gcc $W/refuse_perf.c -o refuse"); }
};

TEST_F(Ptrace, TakesOverWherePerfEventIsRefused) {
  build("shares.c");
  const Stacks stacks = record(std::string(is_perf_event_for_all() ? "" : "-F 249 ") + "-- sh -c './app 1; true'",
                               "./refuse " + ordinary_prof());
  // On a busy machine the kernel tends to preempt a thread as it reads its CPU clock, and so it is found there.
  EXPECT_TRUE(stacks.mostly(kToMain + "work;(light|heavy|clock_gettime);"));
  EXPECT_TRUE(stacks.divide(";work;light;", ";work;heavy;", 0.25));
  EXPECT_NEAR(stacks.total(), 249, 25 + stolen_ms() / 4);
  EXPECT_THAT(messages, ContainsRegex("^prof: warning: [^\n]*seccomp[^\n]*ptrace instead[^\n]*\nprof: [0-9]"));
}

TEST_F(Ptrace, AttachesAndWalksWithEitherUnwinder) {
  build("shares.c");
  const Job target = start("exec ./app 600");
  await(fmt::format("grep -q app /proc/{}/comm", target.pid()));
  for (const char* options : {"--sampler ptrace", "--unwinder libunwind"}) {
    const Stacks stacks = record(fmt::format("{} -F 499 -p {} -d 1.5", options, target.pid()));
    EXPECT_TRUE(stacks.mostly(kToMain + "work;")) << options;
    EXPECT_GT(stacks.count(";heavy;"), stacks.count(";light;")) << options;
  }
}

TEST_F(Ptrace, InterruptedWaitsAreRestarted) {
  build("waits.c");
  record("--sampler ptrace -F 10000 -- ./app hurried 0.05");
  EXPECT_EQ(statistic("exit_status"), 0);
}

TEST_F(Ptrace, WaitThatBeganTooLateToBeNotedIsRestarted) {
  build("waits.c");
  const Job target = start("exec ./app locked");
  const std::string idler = fmt::format("dirname $(grep -l idle /proc/{}/task/*/comm)", target.pid());
  const std::string is_asleep = fmt::format("grep -q 'State:.S' $({})/status", idler);
  await(is_asleep);
  const int32_t tid = std::stoi(must(fmt::format("basename $({})", idler)).out);
  ASSERT_EQ(ptrace(PTRACE_SEIZE, tid, nullptr, nullptr), 0);
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  waitpid(tid, nullptr, __WALL);
  restart_interrupted_call(tid, {});
  ptrace(PTRACE_DETACH, tid, nullptr, nullptr);
  must("sleep 0.1; " + is_asleep);
}

TEST_F(Ptrace, SignalsAndStatusPassThrough) {
  write("script",
        "n=0; trap 'n=$((n + 1))' USR1; i=0; while [ $i -lt 20000 ]; do kill -USR1 $$; i=$((i + 1)); done; echo $n\n"
        "for i in $(seq 100); do sh -c 'exit 5'; [ $? = 5 ] || echo wrong; done; kill -TERM $$");
  const Outcome outcome = run("prof record -q --sampler ptrace -F 10000 -- sh script");
  EXPECT_EQ(outcome.out, "20000\n");
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
}

TEST_F(Ptrace, StoppedTargetStaysSoAndNoneIsLeftStoppedByAKilledProf) {
  build("shares.c");
  const Job target = start("exec ./app 600");
  const auto await_state = [&](const char* state) {
    await(fmt::format("grep -q 'State:.{}' /proc/{}/status", state, target.pid()));
  };
  for (int round = 0; round < 5; ++round) {
    Job prof = start(fmt::format("exec prof record --sampler ptrace -F 10000 -p {}", target.pid()));
    await(fmt::format("grep -qs prof-reader /proc/{}/task/*/comm", prof.pid()));
    must(fmt::format("kill -STOP {}", target.pid()));
    await_state("T");
    must(fmt::format("sleep 0.05; grep -q 'State:.T' /proc/{0}/status; kill -CONT {0}; sleep 0.02; kill -9 {1}",
                     target.pid(), prof.pid()));
    prof.wait();
    await_state("R");
  }
}

TEST_F(Ptrace, TargetRunsOnWhileProfIsSuspended) {
  build("shares.c");
  const Job target = start("exec ./app 600");
  // Job control gives prof a group that is not orphaned, which Ctrl-Z needs.
  write("script", R"(set -m; prof record -q --sampler ptrace -F 10000 -p $1 & set +m; prof=$!; trap 'kill -9 $prof' EXIT
    until grep -qs prof-reader /proc/$prof/task/*/comm; do sleep 0.01; done
    for round in {1..40}; do
      sleep 0.01; kill -TSTP $prof
      until grep -q 'State:.T' /proc/$prof/status; do sleep 0.002; done
      grep -q 'TracerPid:.0$' /proc/$1/status || exit 1
      kill -CONT $prof
    done)");
  EXPECT_EQ(run(fmt::format("bash script {}", target.pid())).status, 0);
}

TEST_F(Ptrace, ProcessesTooShortToSampleAreCountedInPeriods) {
  write("script", "for n in {1..1000}; do /bin/true; done; sleep 0.3; times");
  const std::string times = must("prof record --sampler ptrace --every 200ms -o %n.pb.gz -- bash script").out;
  const double charged =
      std::stod(must("echo '" + times + "' | tr ms '  ' | awk '{ n += $2 + $4 } END { print n }'").out);
  EXPECT_NEAR(Stacks(must("prof report *.pb.gz -o -").out).total() / 249.0, charged,
              0.05 + charged / 10 + stolen_ms() / 1e3);
}

TEST_F(Ptrace, WaitingForACpuCountsAsWallTime) {
  build("shares.c");
  const Job rival = start("exec taskset -c 0 ./app 600");
  const Stacks stacks = record("--sampler ptrace --wall -- taskset -c 0 ./app 0.8");
  EXPECT_GT(stacks.count(R"(;work;.*\[waiting\];)"), stacks.total() / 3);
}

TEST_F(Ptrace, IsNotChosenForLeakSanitizer) {
  build("shares.c", "-fsanitize=address");
  expect_refusal("./refuse prof record -- ./app", 125, "LeakSanitizer");
  EXPECT_THAT(must("./refuse prof record -- sh -c './app 0.2; true'").err, HasSubstr("app was not sampled"));
}

class Dump : public RecordingTest {
 protected:
  std::string switches_of(int pid, const std::string& thread) const {
    return must(fmt::format("grep ctxt $(dirname $(grep -lx {} /proc/{}/task/*/comm))/status", thread, pid)).out;
  }
};

TEST_F(Dump, ShowsEveryThreadAndStopsOnlyThoseThatItMust) {
  build("waits.c", "-g -fno-omit-frame-pointer");
  const Job target = start("exec ./app hung");
  await(fmt::format("test $(cat /proc/{}/task/*/wchan | grep -o poll | wc -l) = 2 || ((SECONDS > 1))", target.pid()));
  const std::string before = switches_of(target.pid(), "idle");
  const std::string text = must(fmt::format("prof dump -p {}", target.pid())).out;
  EXPECT_THAT(text, ContainsRegex("\"app\" of app [^\n]*running\n(  #[^\n]*\n)*  #[0-9] +compute  at "
                                  "[^\n]*waits.c:[0-9]+  in app\n  #[0-9] +main "));
  // From glibc 2.41 on, the call is made three functions further in.
  EXPECT_THAT(text, ContainsRegex("\"idle\"[^\n]*sleeping\n(  #. +[a-z_]*syscall_cancel[^\n]*\n)*"
                                  "  #. +epoll_p?wait[^\n]*\n  #. +await_event[^\n]*\n  #. +idler "));
  EXPECT_THAT(text, ContainsRegex("idler_with_alloca[^\n]*\n  #. +start_thread"));
  EXPECT_THAT(text, Not(HasSubstr("[incomplete]")));
  EXPECT_EQ(switches_of(target.pid(), "idle"), before);
  EXPECT_TRUE(target.is_running());
  EXPECT_EQ(
      must(
          fmt::format(
              R"(prof dump --json --no-stop -p {} | python3 -c 'import json, sys; print([t["walk"] == "whole" for t in json.load(sys.stdin)["threads"]][:2])')",
              target.pid()))
          .out,
      "[False, True]\n");
}

TEST_F(Dump, NamesGeneratedCode) {
  build("stand_in_jit.c");
  const Job target = start("exec ./app reuse 400");
  await("test -s jit-*.dump");
  await(fmt::format("prof dump -p {} | grep -q 'generated_heavy  at source.tiny:41'", target.pid()));
  expect_refusal("prof dump -p 2147483647", 1, "no process");
}

}  // namespace
}  // namespace prof::test
