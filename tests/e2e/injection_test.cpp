// `prof heap -p PID --inject`: what it finds, and that the target comes to no harm.
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/heap_test.h"

namespace prof::test {
namespace {

class Injection : public HeapTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0 && kernel_setting("yama/ptrace_scope").value_or(0) > 0)
      GTEST_SKIP() << "needs the right to trace";
  }

  void inject(int pid, const std::string& options = "-d 0.4", const std::string& prof = "prof") {
    profile_heap(fmt::format("-p {} --inject --interval 1 {}", pid, options), prof);
  }
  /// Every block is recorded, so the cache has at most its 64, and the churn at most one.
  void expect_leak(int processes = 1) const {
    const Stacks live = value("inuse_space");
    EXPECT_GT(live.count(kToMain + "serve;leak;$"), 20'000) << live.heaviest() << messages;
    EXPECT_EQ(live.count(";leak;"), value("alloc_space").count(";leak;"));
    EXPECT_LE(live.count(";cache;"), processes * 64 * 30'000);
    EXPECT_LE(live.count(";churn;"), processes * 20'000);
    EXPECT_EQ(value("samples").without(kToMain + "serve;(leak|cache|churn);$").total(), 0)
        << value("samples").heaviest();
  }
  /// A command that prints a checksum of the process's libc as it is in memory, but for the end of its last page.
  static std::string libc_sum(int pid) {
    return fmt::format(
        "set -- $(awk '$2 == \"r-xp\" && /libc[.-]/ {{ sub(\"-\", \" \"); print $1, $2 }}' /proc/{0}/maps); "
        "dd if=/proc/{0}/mem iflag=skip_bytes,count_bytes skip=$((0x$1)) count=$((0x$2 - 0x$1 - 256)) bs=1M "
        "status=none | cksum",
        pid);
  }
  void ask_unharmed(const Job& target, int answers) const {
    kill(target.pid(), SIGUSR1);
    await(fmt::format("test $(grep -c . said) -ge {} || grep -q ') Z ' /proc/{}/stat", answers, target.pid()));
    ASSERT_TRUE(target.is_running()) << read("said");
  }
  void expect_good_end(Job& target) const {
    kill(target.pid(), SIGTERM);
    EXPECT_EQ(target.wait().status, 0) << read("said");
  }
};

class InjectionOfEach : public Injection, public testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(InjectionOfEach, FindsTheLeakAndDoesSoAgain) {
  build("leaking_server.c", GetParam().second);
  const Job target = start("exec ./app");
  await("test -e ready");
  for (int visit = 0; visit < 2; ++visit) {
    inject(target.pid());
    expect_leak();
    EXPECT_THAT(messages, testing::AllOf(HasSubstr("since the attach"), Not(HasSubstr("warning"))));
  }
  EXPECT_EQ(must(fmt::format("grep -c memfd:prof- /proc/{}/maps", target.pid())).out, "2\n");
}

INSTANTIATE_TEST_SUITE_P(, InjectionOfEach,
                         testing::Values(std::pair("Glibc", ""), std::pair("Static", "-static"),
                                         std::pair("Jemalloc", "-ljemalloc"),
                                         std::pair("LinkedInJemalloc", "-l:libjemalloc_pic.a -lm -lstdc++"),
                                         std::pair("Tcmalloc", "-ltcmalloc_minimal"),
                                         std::pair("Mimalloc", "-lmimalloc")),
                         [](const auto& parameter) { return parameter.param.first; });

TEST_F(Injection, ReachesAnotherUserInOtherNamespacesAndItsChildren) {
  if (run("unshare --pid --fork --mount-proc --net true").status != 0) GTEST_SKIP() << "needs namespaces";
  build("leaking_server.c");
  const Job target = start("chmod 777 .; exec unshare --pid --fork --kill-child --mount-proc --net " +
                           as_ordinary_user() + " ./app workers");
  await("test -e ready");
  inject(std::stoi(must(fmt::format("pgrep -P {}", target.pid())).out), "--children -d 0.4");
  expect_leak(3);
  EXPECT_THAT(must("prof report out.pb.gz --by process").out,
              ContainsRegex("( shop: (worker|janitor) [^\n]*\n[^\n]*){3}"));
}

TEST_F(Injection, OrdinaryUserNeedsNoMore) {
  if (kernel_setting("yama/ptrace_scope").value_or(0) > 0) GTEST_SKIP() << "needs the right to trace";
  build("leaking_server.c");
  const std::string prof = ordinary_prof();
  const Job target = start("exec " + as_ordinary_user() + " ./app");
  await("test -e ready");
  inject(target.pid(), "-d 0.4", prof);
  expect_leak();
}

TEST_F(Injection, SeccompIsReadAndRefusedOnlyIfItWouldKill) {
  build("leaking_server.c");
  const std::string prof = ordinary_prof();
  const Job strict = start("exec " + as_ordinary_user() + " ./app strict");
  await("rm ready");
  expect_refusal(fmt::format("prof heap -p {} --inject -d 0.2", strict.pid()), 1, "could harm.*seccomp");
  if (kernel_setting("yama/ptrace_scope").value_or(0) == 0)
    expect_refusal(fmt::format("{} heap -p {} --inject -d 0.2", prof, strict.pid()), 1, "seccomp.*may not read");
  EXPECT_TRUE(strict.is_running());
  EXPECT_NE(run(fmt::format("grep memfd:prof- /proc/{}/maps", strict.pid())).status, 0);
  if (run(fmt::format("prof heap -p {} --inject 2>&1 | grep 'not allow process_vm_readv'", strict.pid())).status != 0)
    GTEST_SKIP() << "needs the right to read filters";
  const Job lenient = start("exec ./app lenient");
  await("test -e ready");
  inject(lenient.pid());
  expect_leak();
}

TEST_F(Injection, SecondProfIsRefusedAndTheFirstsGuardianRestoresTheCode) {
  build("leaking_server.c");
  const Job target = start("exec ./app");
  await("test -e ready");
  const std::string code = must(libc_sum(target.pid()) + " | tee code").out;
  Job first = start(fmt::format("exec prof heap -p {} --inject", target.pid()));
  await(libc_sum(target.pid()) + " | grep -qvxFf code");
  expect_refusal(fmt::format("prof heap -p {} --inject -d 0.1", target.pid()), 1, "another prof");
  kill(first.pid(), SIGKILL);
  first.wait();
  await(libc_sum(target.pid()) + " | cmp -s - code");
  inject(target.pid());
  expect_leak();
  EXPECT_EQ(must(libc_sum(target.pid())).out, code);
}

TEST_F(Injection, ProfMayDieAfterAnyStep) {
  must("g++ -std=c++20 -O2 -pthread $W/unharmed.cpp -o app; gcc -shared -fPIC $W/die_at_step.c -o die.so");
  if (run("ldd $(command -v prof)").status != 0) GTEST_SKIP() << "needs a prof that can preload";
  Job target = start("exec ./app > said");
  await("test -s said");
  int step = 1;
  for (;; ++step) {
    const Outcome outcome =
        run(fmt::format("DIE_AT={} LD_PRELOAD=$PWD/die.so prof heap -q -p {} --inject -d 10ms", step, target.pid()));
    ASSERT_NO_FATAL_FAILURE(ask_unharmed(target, step + 1)) << "step " << step;
    if (outcome.status == 0) break;
    ASSERT_EQ(outcome.status, 128 + SIGKILL) << outcome.err;
  }
  EXPECT_GT(step, 40);
  expect_good_end(target);
}

// No unwinder knows the agent's frames, and these allocators' `new` is diverted.
TEST_F(Injection, ExceptionsFromNewForksAndLoadsDoNoHarm) {
  for (const std::string allocator : {"-ljemalloc", "-ltcmalloc_minimal"}) {
    must("rm -f said; g++ -std=c++20 -O2 -pthread $W/unharmed.cpp -o app " + allocator);
    Job target = start("exec ./app 20 > said");
    await("test -s said");
    for (int visit = 0; visit < 3; ++visit) {
      inject(target.pid(), "--interval 4K -d 0.3");
      ask_unharmed(target, visit + 2);
    }
    EXPECT_GT(value("samples").count("throw_exceptions;"), 0) << allocator << value("samples").heaviest();
    expect_good_end(target);
  }
}

TEST_F(Injection, PeriodsHoldWhatIsLiveAndAReportOverThemRanksTheLeak) {
  build("leaking_server.c", "-g");
  const Job target = start("exec ./app");
  await("test -e ready");
  must(fmt::format("prof heap -p {} --inject --interval 1 --every 300ms -d 3.6 -o %n.pb.gz", target.pid()));
  const std::string last = must("ls *.gz | sort -n | tail -n 1 | tr -d '\\n'").out;
  EXPECT_EQ(value("inuse_space", last).count(";leak;"), value("alloc_space", "*.gz").count(";leak;"));
  EXPECT_EQ(value("inuse_space", "*.gz").total(), value("inuse_space", last).total());
  EXPECT_LT(value("alloc_space", last).total(), value("alloc_space", "*.gz").total() / 2);
  EXPECT_THAT(must("prof report *.gz").out,
              ContainsRegex("site that grows steadily\n[^\n]*leaking_server.c:[0-9]+ +leak\n"));
  EXPECT_THAT(must("prof report --json *.gz").out, ContainsRegex(R"("steady_growth": \[[^}]*"name": "leak")"));
  EXPECT_THAT(must("prof report --focus churn *.gz").out, HasSubstr("no site's live bytes grow steadily"));
}

TEST_F(Injection, PythonHasItsOwnFrames) {
  write("leak.py",
        "import time\nkept = []\ndef leak(): kept.append(bytes(9000))\nopen('ready', 'w')\nwhile True: leak(); "
        "time.sleep(0.002)");
  const Job target = start("exec /usr/bin/python3 leak.py");
  await("test -e ready");
  inject(target.pid());
  EXPECT_TRUE(value("inuse_space").often(";<module>;(.*;)?leak;", 0.9));
}

class AwkwardInjection : public Injection {
 protected:
  void SetUp() override {
    Injection::SetUp();
    must("gcc -O2 -pthread $W/awkward_server.c -o app -lm");
  }
};

TEST_F(AwkwardInjection, StacksOfThreadsLeaveNoRoomUnderTheAllocator) {
  const Job target = start("exec ./app threads");
  await("test -e ready");
  inject(target.pid());
  EXPECT_GT(value("inuse_space").count(";leak;"), 0) << messages;
}

TEST_F(AwkwardInjection, TrapsOfFloatingPointAreNotSprung) {
  const Job target = start("exec ./app traps");
  await("test -e ready");
  inject(target.pid(), "--interval 4K -d 0.3");
  EXPECT_GT(value("inuse_space").count(";leak;"), 0);
  EXPECT_TRUE(target.is_running());
}

TEST_F(AwkwardInjection, ChildrenThatEnterASandboxLive) {
  const Job target = start("exec ./app sandboxes");
  await("test -e ready");
  inject(target.pid());
  EXPECT_THAT(messages, HasSubstr("entering a sandbox"));
  EXPECT_GT(value("inuse_space").count(";leak;"), 0);
  EXPECT_TRUE(target.is_running());
}

TEST_F(AwkwardInjection, BlocksOfWorkersThatHaveExitedAreNotLive) {
  const Job target = start("exec ./app workers");
  await("test -e ready");
  inject(target.pid());
  EXPECT_GT(value("alloc_space").count(";work;"), 30'000);
  EXPECT_LE(value("inuse_space").count(";work;"), 50'000);
}

TEST_F(AwkwardInjection, FailureForWantOfDescriptorsLeavesNothing) {
  const Job target = start("exec ./app full");
  await("test -e ready");
  await(fmt::format("test -e /proc/{}/fd/63", target.pid()));
  const std::string mappings = fmt::format("grep -v heap /proc/{}/maps", target.pid());
  const std::string before = must(mappings).out;
  expect_refusal(fmt::format("prof heap -p {} --inject -d 0.1", target.pid()), 1, "limit on descriptors");
  EXPECT_EQ(must(mappings).out, before);
}

TEST_F(AwkwardInjection, CodeIsRestoredThoughTheFirstThreadHasExited) {
  const Job target = start("exec ./app orphan");
  await("test -e ready");
  await(fmt::format("test $(ls /proc/{}/task | wc -l) = 2", target.pid()));
  const int tid = std::stoi(must(fmt::format("ls /proc/{0}/task | grep -vx {0}", target.pid())).out);
  const std::string code = must(libc_sum(tid) + " | tee code").out;
  Job prof = start(fmt::format("exec prof heap -p {} --inject", target.pid()));
  await(libc_sum(tid) + " | grep -qvxFf code");
  await(fmt::format("touch leave; grep -q ') Z ' /proc/{}/stat", target.pid()));
  kill(prof.pid(), SIGINT);
  EXPECT_EQ(prof.wait().status, 0);
  EXPECT_EQ(must(libc_sum(tid)).out, code);
  const Outcome again = run(fmt::format("prof heap -p {} --inject --interval 1 -d 0.3", target.pid()));
  EXPECT_THAT(again.err, ContainsRegex(again.status == 0 ? " leak" : "use Linux 6.9"));
}

TEST_F(Injection, ProgramsOwnNewIsNeverPassedBy) {
  write("app.cpp", R"(#include <fcntl.h>
    #include <unistd.h>
    #include <cstdlib>
    #include <new>
    [[gnu::noinline]] void* operator new(size_t size) { return size > 1000 ? throw std::bad_alloc() : malloc(size); }
    [[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t&) noexcept { return malloc(size); }
    int main() {
      for (creat("ready", 0644);; usleep(1000)) {
        try { void* volatile block = operator new(2000); return 1; } catch (std::bad_alloc&) {}
      }
    })");
  must("g++ -O2 -w -pthread app.cpp -o app -Wl,-u,malloc -l:libjemalloc_pic.a");
  const Job target = start("exec ./app");
  await("test -e ready");
  inject(target.pid());
  EXPECT_GT(value("samples").total(), 0);
  EXPECT_TRUE(target.is_running());
}

TEST_F(Injection, MisuseIsRefused) {
  expect_refusal("prof heap --inject -- true", 125, "running process");
  write("app.c", "int pause(void); int main() { pause(); }");
  must("gcc -static -s app.c -o app");
  const Job target = start("exec ./app");
  await(fmt::format("grep -q app /proc/{}/comm", target.pid()));
  expect_refusal(fmt::format("prof heap -p {} --inject", target.pid()), 1, "no allocator");
}

}  // namespace
}  // namespace prof::test
