// What `prof heap` records, and the harm that it must not do.
#include "tests/e2e/heap_test.h"

#include <fmt/format.h>

namespace prof::test {
namespace {

class Heap : public HeapTest {
 protected:
  /// `./app MODE` under prof, reading the FIFO "in". Each byte written there is answered by a line in "answers".
  Job start_server(const std::string& options, const std::string& mode) const {
    build_allocations();
    must("mkfifo in");
    return start(fmt::format("exec prof heap -o out.pb.gz {} -- sh -c 'echo $$ > pid; exec ./app {}' <> in > answers",
                             options, mode));
  }
  void await_answers(int count) const { await(fmt::format("test \"$(cat answers | wc -l)\" -ge {}", count)); }
  void ask(int answers) const {
    must("echo > in");
    await_answers(answers);
  }
};

TEST_F(Heap, EstimatesAreUnbiasedWhereOneSiteMixesTinyAndHugeBlocks) {
  build_allocations();
  profile_heap("-- ./app sampled");
  // The tiny half has 2,048 samples, so five standard deviations are 11% of it.
  EXPECT_NEAR(value("alloc_space").count(kToMain + "site_mixed;$"), 2.0 * (1 << 30), 0.11 * (1 << 30));
  EXPECT_NEAR(value("alloc_objects").count(";site_mixed;"), 256 * 8193, 0.11 * 256 * 8193);
  EXPECT_NEAR(value("temporary_objects").count(";site_mixed;"), 256 * 8193, 0.11 * 256 * 8193);
  EXPECT_EQ(value("inuse_space").count(";site_mixed;"), 0);
  EXPECT_THAT(messages,
              ContainsRegex("allocated [12]\\.[0-9]+ GiB ..1\\.[0-2]%.*site_mixed.*peak.*these are estimates"));
}

TEST_F(Heap, ChildrenAreFollowedWithOrWithoutPerfEvent) {
  build_allocations();
  must("gcc $W/refuse_perf.c -o refuse");
  for (const char* prof : {"prof", "./refuse prof"}) {
    profile_heap("--interval 1 -- ./app family", prof);
    const Stacks live = value("inuse_space");
    EXPECT_EQ(live.count("^app;((__)?clone3?|thread_start);start_thread;in_thread;leak;$"), 1000)
        << prof << live.heaviest();
    EXPECT_EQ(live.count(kToMain + "family;$"), 2000) << prof;  // The child's free is not the parent's.
    EXPECT_EQ(live.count(kToMain + "family;leak;$"), 3000) << prof;
    EXPECT_EQ(live.count(kToMain + "leak;$"), 4000) << prof;
    EXPECT_EQ(must("go tool pprof -tags out.pb.gz | sed -n '/ pid:/,/^$/p' | grep -c %").out, "2\n");
  }
}

// Each allocates half of the interval, so with their parent's countdown they would all be sampled, or none.
TEST_F(Heap, ShortForkedWorkersAddUp) {
  build_allocations();
  profile_heap("--interval 64K -- ./app workers");
  EXPECT_NEAR(value("alloc_space").count(";workers;serve_request;"), 800 << 15, 5 * 20 << 16);
}

TEST_F(Heap, TargetAndProfMayBeInOtherTimeNamespaces) {
  if (run("unshare --time --fork true").status != 0) GTEST_SKIP() << "needs a time namespace";
  build_allocations();
  const std::string shifted = "unshare --time --monotonic 100000 --fork ";
  for (const auto& [prof, app] : {std::pair<std::string, std::string>("prof", shifted + "./app"),
                                  std::pair<std::string, std::string>(shifted + "prof", "./app")}) {
    profile_heap("--interval 1 -- " + app + " family", prof);
    const Stacks live = value("inuse_space");
    EXPECT_EQ(live.count(kToMain + "family;leak;$"), 3000) << prof << live.heaviest();
    EXPECT_EQ(live.count(kToMain + "leak;$"), 4000) << prof << live.heaviest();
  }
}

TEST_F(Heap, OtherAndDeepStacksAreCopiedOnlyAsFarAsTheyAreMapped) {
  build_allocations();
  profile_heap("--interval 1 -- ./app elsewhere");
  const Stacks live = value("inuse_space");
  EXPECT_EQ(live.count("^app;__start_?context;on_coroutine;leak;$"), 2 * 1001);
  EXPECT_EQ(live.count(";on_signal_stack;leak;$"), 2 * 1002);
  EXPECT_EQ(live.count(kIncomplete + "(main;)?under_a_guard_page;leak;$"), 1004);
  EXPECT_EQ(live.without(kIncomplete).count(";elsewhere;(sink;)+leak;$"), 2 * 1003);
  profile_heap("--interval 1 --stack-size 64K -- ./app elsewhere");
  EXPECT_EQ(value("inuse_space").count(kIncomplete + "sink;"), 2 * 1003);
}

TEST_F(Heap, MappingsAreAddedOnRequestButNotTheAllocatorsOwn) {
  for (const char* flags : {"", "-ljemalloc", "-l:libjemalloc_pic.a"}) {
    build_allocations(flags);
    profile_heap("--mmap --interval 1 -- ./app mappings");
    EXPECT_EQ(value("alloc_space").count(";site_mmap;$"), 10 << 20) << flags;
    EXPECT_EQ(value("inuse_space").count(";site_mmap;$"), 5 << 20) << flags;
    EXPECT_EQ(value("alloc_space").count(";site_spike;"), 10 << 20) << flags;
  }
  profile_heap("--interval 1 -- ./app mappings");
  EXPECT_EQ(value("alloc_space").count(";site_mmap;"), 0);
}

TEST_F(Heap, SnapshotsAreNumberedAndAKilledTargetStillHasItsProfile) {
  Job prof = start_server("--interval 1 -o out.folded", "serve");
  await_answers(1);
  for (const int number : {1, 2}) {
    ask(number + 1);
    must(fmt::format("kill -USR1 {}", prof.pid()));
    await(fmt::format("test -e out.{}.folded", number));
    EXPECT_EQ(Stacks(read(fmt::format("out.{}.folded", number))).count(kToMain + "leak;$"), number << 20);
  }
  ask(4);
  must("kill -9 $(cat pid)");
  EXPECT_EQ(prof.wait().status, 128 + SIGKILL);
  EXPECT_EQ(value("inuse_space").count(";leak;"), 3 << 20);
  EXPECT_THAT(must("go tool pprof -top -unit=B -sample_index=inuse_space out.pb.gz").out,
              ContainsRegex("\n *3145728B [^\n]* leak\n"));
  EXPECT_THAT(must("prof diff out.1.pb.gz out.2.pb.gz").out,
              ContainsRegex("absolutely.*\n\\+1.00 MiB +1.00 MiB +2.00 MiB .* leak\n"));
  EXPECT_THAT(must("prof report out.2.pb.gz").out, ContainsRegex("live now 2\\.[0-9]+ MiB.*2\\.00 MiB +app +leak\n"));
}

TEST_F(Heap, TargetGoesOnWhileProfIsStoppedAndLostFreesAreNoLeaks) {
  Job prof = start_server("--interval 1", "flood");
  await_answers(1);
  must(fmt::format("kill -STOP {}", prof.pid()));
  ask(2);
  must(fmt::format("kill -CONT {}; echo > in", prof.pid()));
  EXPECT_THAT(prof.wait().err, ContainsRegex("at exit [^\n]*uncertain.*frees were lost"));
  EXPECT_EQ(value("inuse_space").count(";flood;"), 0);
  EXPECT_EQ(value("alloc_space").count(R"(;flood;|;\[lost\];)"), 101'000 * 100);
}

TEST_F(Heap, TargetOutlivesProf) {
  const Job prof = start_server("--interval 1", "flood");
  await_answers(1);
  must(fmt::format("kill -9 {}", prof.pid()));
  ask(2);
  EXPECT_EQ(read("answers"), "ready\nready\n");
}

TEST_F(Heap, CpuProfileComesFromTheSameRun) {
  build("shares.c");
  must("prof heap --cpu -o out.folded -- ./app");
  expect_shares(Stacks(read("out.cpu.folded")));
  EXPECT_TRUE(has("out.folded"));
}

TEST_F(Heap, AttachShowsGrowthAndSaysSo) {
  must(
      "gcc -O2 -c -Dmain=touch_pages $W/touch_pages.c; echo 'int touch_pages(void); int main() { for (;;) "
      "touch_pages(); }' | gcc -w -xc - "
      "-xnone touch_pages.o -o app");
  const Job target = start("exec ./app");
  await(fmt::format("grep -q app /proc/{}/comm", target.pid()));
  profile_heap(fmt::format("-p {} -d 0.5 --period 3", target.pid()));
  EXPECT_TRUE(value("samples").mostly(kToMain));
  EXPECT_THAT(messages, HasSubstr("growth, not allocations"));
  expect_refusal(fmt::format("prof heap -p {} --mmap", target.pid()), 2, "need a command");
}

TEST_F(Heap, AttachCountsAHugePageAsItsBytes) {
  if (run("grep -q '\\[never' /sys/kernel/mm/transparent_hugepage/enabled").status != 1)
    GTEST_SKIP() << "needs huge pages";
  write("app.c",
        "#include <stdio.h>\n#include <string.h>\n#include <sys/mman.h>\n#include <unistd.h>\n"
        "int main() { for (;; usleep(20000)) { char* all = mmap(0, 10 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"
        "char* aligned = all + (-(long)all & ((2 << 20) - 1)); madvise(aligned, 8 << 20, MADV_HUGEPAGE);"
        "memset(aligned, 1, 8 << 20); munmap(all, 10 << 20); fclose(fopen(\"ready\", \"w\")); } }");
  must("gcc app.c -o app");
  const Job target = start("exec ./app");
  await("test -e ready");
  profile_heap(fmt::format("-p {} -d 0.5 --period 1", target.pid()));
  if (messages.find("Linux 5.11") != std::string::npos || value("faults").total() > 1000)
    GTEST_SKIP() << "got no huge pages";
  EXPECT_EQ(value("touched_space").count(";main;"), value("faults").count(";main;") * (2 << 20));
  EXPECT_EQ(Stacks(must("prof report out.pb.gz -o -").out).total(), value("faults").total());
  EXPECT_THAT(messages, ContainsRegex("touched [0-9.]+ MiB of new memory\n[^\n]* main\n.*--inject"));
}

TEST_F(Heap, ResidentMemoryIsChartedAndALargeGapIsExplained) {
  build("leaking_server.c");
  profile_heap("-o out.html -- ./app hoard");
  EXPECT_THAT(
      messages,
      ContainsRegex("6[0-9.]+ MiB was resident and only [^;]*; the rest may be up to [0-9.]+ MiB in malloc's heaps"));
  EXPECT_THAT(must("prof report out.pb.gz").out, HasSubstr("was resident"));
  EXPECT_THAT(read("stats.json"), ContainsRegex(R"("resident": \[[^]]* 6[6-9][0-9]{6})"));
  profile_heap("-- sleep 0.2");
  EXPECT_THAT(messages, Not(HasSubstr("resident")));
}

TEST_F(Heap, StacksPassThroughGeneratedCode) {
  // Its functions are read from its memory, so it stays until prof has caught up. It takes too little for a full
  // collection, after which code that prof comes to late is in doubt.
  write("app.js",
        "function makeBuffers() { for (let i = 0; i < 40; i++) new ArrayBuffer(1 << 19); } makeBuffers(); "
        "setTimeout(() => {}, 2000);");
  profile_heap("--interval 64K -- node app.js");
  EXPECT_GE(value("samples").count("^node;_start;.*;makeBuffers;"), 36);
}

TEST_F(Heap, LocksExceptionsForksAndExitsDoNotHangIt) {
  must(
      "g++ -O2 -pthread $W/heap_stress.cpp -o app; g++ -O2 -pthread $W/heap_stress.cpp -l:libjemalloc_pic.a -o "
      "linked-in");
  for (const char* arguments : {"--interval 1 -- ./app", "-- ./app", "--interval 4K --mmap --cpu -- ./linked-in"}) {
    EXPECT_EQ(must(fmt::format("timeout -s KILL 100 prof heap -o out.pb.gz {}", arguments)).out, "done\n");
    EXPECT_GT(value("samples").count("allocate"), 10);
  }
}

TEST_F(Heap, RealProgramsGiveTheSameOutput) {
  write("redis",
        "ln -sf $(command -v redis-check-rdb) redis-server  # One program, which Debian's tools package has without "
        "the service.\n"
        "./redis-server --port 0 --unixsocket s --save '' >/dev/null & until redis-cli -s s ping >/dev/null 2>&1; do "
        "sleep 0.05; done\n"
        "redis-benchmark -s s -n 5000 -t set,lpush,incr >/dev/null; redis-cli -s s llen mylist; redis-cli -s s "
        "shutdown; wait");
  for (const std::string command :
       {"g++ -O2 -S $W/inlined_shares.cpp -o -", "node -p 'JSON.stringify([...Array(1e5).keys()]).length'",
        "/usr/bin/python3 -c 'import json, decimal; print(json.dumps({str(i): [i] * 99 for i in range(999)}))'",
        "sh redis"}) {
    const Outcome profiled = must("prof heap --interval 16K -o out.pb.gz -- " + command);
    EXPECT_EQ(profiled.out, must("env " + command).out) << command;
    EXPECT_THAT(profiled.err, Not(HasSubstr("warning"))) << command;
    EXPECT_TRUE(value("samples").mostly("^[^;]*;[^[]", 0.95)) << command;
  }
}

TEST_F(Heap, SnapshotThatIsAskedForJustBeforeTheExitIsWritten) {
  must(
      "for n in 1 2 3 4 5; do prof heap -o $n.folded -- sh -c 'kill -USR1 $PPID'; test -e $n.1.folded || exit 1; done");
}

TEST_F(Heap, ShimIsLoadedWhereItsPathHasASpaceAndAnotherHasItsName) {
  must(
      "mkdir 'my prefix'; cp $(command -v prof) 'my prefix'; cp $(gcc -print-file-name=libm.so.6) 'my "
      "prefix/libprof_heap.so'");
  build_allocations();
  profile_heap("--interval 1 -- ./app executed",
               "XDG_CACHE_HOME=$PWD/'my prefix' " + as_ordinary_user() + "'my prefix/prof'");
  EXPECT_EQ(value("inuse_space").count(";leak;"), 4000);
}

}  // namespace
}  // namespace prof::test
