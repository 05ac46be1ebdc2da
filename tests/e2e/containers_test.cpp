// Processes in other namespaces, cgroups, and the whole of a machine of the test's own.
#include <fmt/format.h>

#include "core/base/text.h"
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Container : public RecordingTest {
 protected:
  void SetUp() override {
    if (run(kIsolated + "true").status != 0) GTEST_SKIP() << "needs PID and mount namespaces";
    build("shares.c", "-g");
    must("mkdir inside");
  }

  /// Runs `script` in a folder that only the container sees, once the file "go" exists; prof attaches before that.
  Stacks record_from_outside(const std::string& setup, const std::string& script) {
    write("entry", fmt::format("mount -t tmpfs none inside; {}; touch ready\n"
                               "until test -e go; do sleep 0.02; done; cd inside; {}",
                               setup, script));
    const Job container = start("exec " + kIsolated + "sh entry");
    await("test -e ready");
    Job prof = start(fmt::format("exec prof record -o out.folded -p $(pgrep -P {})", container.pid()));
    await(fmt::format("grep -qx prof-reader /proc/{}/task/*/comm", prof.pid()));
    write("go", "");
    messages = prof.wait().err;
    return Stacks(read("out.folded"));
  }

  inline static const std::string kIsolated = "unshare --pid --fork --kill-child --mount --mount-proc ";
};

TEST_F(Container, ProgramsThatAreGoneAtOnceAreStillFoundInIt) {
  const Stacks stacks = record_from_outside("for n in $(seq 150); do cp app inside/app$n; done",
                                            "for n in $(seq 150); do ./app$n 0.004; done");
  EXPECT_TRUE(stacks.matching("^app").mostly(";main;work;", 0.6));
  EXPECT_THAT(messages, Not(HasSubstr("cannot read")));
}

TEST_F(Container, ItsDebugFilesAreUsedAfterItHasEnded) {
  must("objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app");
  expect_shares(record_from_outside("mv app app.debug inside", "exec ./app"));
}

TEST_F(Container, ProfRunsInsideOne) { expect_shares(record("-- ./app", kIsolated + "prof")); }

class Cgroup : public RecordingTest {
 protected:
  void SetUp() override {
    const std::string hierarchy(trimmed(run("findmnt -nt cgroup2 -o TARGET | head -n 1").out));
    name = fmt::format("prof-test-{}", getpid());
    group = hierarchy + "/" + name;
    if (hierarchy.empty() || run("mkdir -p " + group + "/below").status != 0) GTEST_SKIP() << "needs to make a cgroup";
    build("shares.c");
    must("cp app joiner; cp app outsider");
  }
  void TearDown() override {
    run(fmt::format("for try in $(seq 50); do rmdir {0}/below {0}; test -e {0} || break; sleep 0.1; done", group));
  }

  std::string join(const std::string& below = "") const { return "echo $$ > " + group + below + "/cgroup.procs; "; }

  std::string name;
  std::string group;
};

TEST_F(Cgroup, HasThoseThatWereInItAndThoseThatJoinAndNoOthers) {
  const Job member = start(join() + "until test -e go; do sleep 0.02; done; exec ./app 0.3");
  const Job outsider = start("exec ./outsider 600");
  write("script", "touch go; " + join("/below") + "./joiner 0.9");
  const Stacks stacks = record("--cgroup /" + name + " -- sh script");
  EXPECT_TRUE(stacks.never("^(outsider|prof);"));
  EXPECT_TRUE(stacks.divide("^app;.*;main;work;", "^joiner;.*;main;work;", 0.25));
  expect_shares(stacks.matching("^(app|joiner);"));
  EXPECT_NEAR(stacks.total(), statistic("cpu_seconds") * 999, 40);
  EXPECT_TRUE(stacks.never("^pid-"));
}

TEST_F(Cgroup, EndsWhenItIsRemovedAndShowsWaits) {
  build("waits.c");
  {
    Job member = start(join() + "exec ./app turns 0.4");
    await(fmt::format("grep -qx idle /proc/{}/task/*/comm", member.pid()));
    Job prof = start("exec prof record --wall -o out.folded --cgroup " + group);
    member.wait();
    EXPECT_TRUE(prof.is_running());
    TearDown();
    EXPECT_EQ(prof.wait().status, 0);
  }
  const Stacks stacks(read("out.folded"));
  EXPECT_GT(stacks.count(R"(;main;await_event;.*\[waiting\];)"), 2 * stacks.count(";main;compute;[^[]*$"));
  EXPECT_GT(stacks.count(";idler;await_event;"), stacks.count(";main;await_event;"));
}

TEST_F(Cgroup, ProcessesThatHaveExitedOrLeftWaitNoLonger) {
  write("script", "sh -c '" + join() + "for n in $(seq 50); do /bin/true; done; sleep 0.1; echo $$ > " + group +
                      "/../cgroup.procs; exec sleep 600' & sleep 3; kill $!");
  const Stacks stacks = record("--wall --value wall --cgroup " + group + " -- sh script");
  EXPECT_GT(stacks.total(), 100'000);
  EXPECT_LT(stacks.total(), 2e6 + 1e3 * stolen_ms());  // One process more, to the end, would make it 3 s.
}

TEST_F(Cgroup, OrdinaryUserGetsTheirOwnProcessesInIt) {
  const std::string prof = ordinary_prof();
  const Job member = start(join() + "exec " + prof.substr(0, prof.rfind(' ') + 1) + "./app 600");
  await(fmt::format("grep -qx app /proc/{}/comm", member.pid()));
  expect_shares(record("-d 0.6 --cgroup " + group, prof));
  EXPECT_THAT(messages, HasSubstr("only your processes"));
  expect_refusal("prof record --cgroup /tmp", 1, "is not a cgroup");
  expect_refusal("prof record --cgroup /tmp -p 1", 2, "give one");
}

}  // namespace
}  // namespace prof::test
