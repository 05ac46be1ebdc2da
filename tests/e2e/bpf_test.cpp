// The BPF sampler: stacks that are whole at the instant of the sample.
#include <fmt/format.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Bpf : public RecordingTest {
 protected:
  void SetUp() override {
    if (!has_bpf()) GTEST_SKIP() << "it takes root, and Linux 5.17 with BTF";
  }

  static bool is_program_loaded(uint32_t id) {
    bpf_attr request{};
    request.prog_id = id;
    return static_cast<bool>(
        Descriptor(static_cast<int>(syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof request))));
  }
};

TEST_F(Bpf, DeepCallersThatChangeEveryFewMicrosecondsAreWholeAndNeverMixed) {
  must("g++ -O2 -std=c++20 $W/changing_callers.cpp -o app");
  for (const char* shape : {"return", "longjmp", "signal", "forks"}) {
    const Stacks stacks =
        record(fmt::format("-F 499 --no-inline -- ./app {} 20 40 0.6", shape)).matching(";leaf_[ab];");
    EXPECT_TRUE(stacks.never(";caller_a;.*;leaf_b;|;caller_b;.*;leaf_a;")) << shape;
    EXPECT_TRUE(stacks.often("^app;_start;.*;take_turn;caller_[ab];sink;", 0.9)) << shape;
    EXPECT_EQ(statistic("stitched"), 0);
  }
  EXPECT_THAT(messages, HasSubstr("prof: sampled by bpf\n"));
  EXPECT_THAT(read("stats.json"), HasSubstr(R"("sampler": "bpf")"));
}

TEST_F(Bpf, StackBeyondTheLimitIsLabelledAndTheLimitCanBeRaised) {
  build("deep_recursion.c");
  EXPECT_TRUE(record("-F 199 -- ./app 4200 long").matching(";leaf_a;").mostly(kIncomplete + "(sink;)+leaf_a;", 0.5));
  EXPECT_THAT(messages, HasSubstr("KiB snapshot; raise --stack-size"));
  EXPECT_TRUE(
      record("-F 199 --stack-size 4M -- ./app 4200 long").matching(";leaf_a;").often(kToMain + "caller_a;sink;", 0.9));
}

TEST_F(Bpf, AlternateStacksAndUntouchedPagesAreCrossed) {
  build("other_stacks.c");
  EXPECT_TRUE(record("-- ./app signal").matching(";busy;").mostly(kToMain + "interrupted;raise;.*;handler;busy;", 1));
  EXPECT_TRUE(
      record("-- ./app untouched").matching(";busy;").mostly(kToMain + "far_down;under_untouched_pages;busy;", 1));
}

TEST_F(Bpf, BriefChildOfADeepThreadIsWhole) {
  write("forks.c", R"(#include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #include "cpu.h"
    #include "spin.h"
    REAL_FUNCTION void child(void) { FOR_CPU_SECONDS(0.01) spin(1); _exit(0); }
    REAL_FUNCTION void* far(void* unused) {
      volatile char room[900 << 10];
      for (unsigned place = 0; place < sizeof room; place += 512) room[place] = 1;
      for (int each = 0; each < 40; ++each) if (fork() == 0) child(); else wait(0);
      return unused;
    }
    int main(void) {
      pthread_t thread;
      pthread_create(&thread, 0, far, 0);
      pthread_join(thread, 0);
    })");
  must("gcc -O2 -fomit-frame-pointer -pthread -I$W forks.c -o app");
  const Stacks children = record("-- ./app").matching(";child;");
  // Such stacks fill the ring within milliseconds if prof is kept from its CPU, and it then says that it cut some.
  const bool fell_behind = read("stats.json").find(R"("overload")") != std::string::npos;
  EXPECT_TRUE(children.mostly(";start_thread;far;child;", fell_behind ? 0.5 : 1));
}

TEST_F(Bpf, DeepFiberIsWholeOnceItsDepthIsKnown) {
  write("fiber.c", R"(#include <stdlib.h>
    #include <ucontext.h>
    #include "cpu.h"
    #include "spin.h"
    REAL_FUNCTION void far(void) {
      volatile char room[200 << 10];
      for (unsigned place = 0; place < sizeof room; place += 512) room[place] = 1;
      FOR_CPU_SECONDS(1) spin(1);
    }
    REAL_FUNCTION void coroutine(void) { far(); exit(0); }
    int main(void) {
      static ucontext_t fiber;
      getcontext(&fiber);
      fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
      makecontext(&fiber, coroutine, 0);
      setcontext(&fiber);
    })");
  must("gcc -O2 -fomit-frame-pointer -I$W fiber.c -o app");
  EXPECT_TRUE(record("-- ./app").mostly("^app;__start_?context;coroutine;far;", 0.5));
}

TEST_F(Bpf, CfiThatReadsTheRedZoneIsFollowed) {
  if (is_aarch64()) GTEST_SKIP() << "arm64 has none";
  write("below.c", R"c(#include "cpu.h"
    #include "spin.h"
    void keeps_its_return_below(void);
    __asm__(".text; .type keeps_its_return_below, @function; keeps_its_return_below: .cfi_startproc;"
            "mov (%rsp), %rax; mov %rax, -64(%rsp); .cfi_offset rip, -72; movq $0, (%rsp); xor %eax, %eax; mov $300000, %ecx;"
            "1: dec %ecx; jnz 1b; push -64(%rsp); .cfi_def_cfa_offset 8; .cfi_offset rip, -8; ret $8;"
            ".cfi_endproc; .size keeps_its_return_below, . - keeps_its_return_below");
    int main(void) { FOR_CPU_SECONDS(0.3) keeps_its_return_below(); })c");
  must("gcc -O2 -I$W below.c -o app");
  EXPECT_TRUE(record("-- ./app").often(kToMain + "keeps_its_return_below;", 0.9));
  EXPECT_TRUE(record("--sampler perf -- ./app").often(kIncomplete + "keeps_its_return_below;", 0.9));
}

TEST_F(Bpf, GoroutineIsFoundUnderTheSystemStack) {
  const std::string go = "$PROF_RUNTIMES/go/bin/go";
  if (!has_program(go)) return skip_for_want_of(go);
  write("main.go", R"(package main
    var kept [4096][]byte
    func main() { for turn := 0; turn < 200000; turn++ { kept[turn%len(kept)] = make([]byte, 40000+turn%9000) } })");
  must("CGO_ENABLED=0 GOCACHE=$PWD/go-cache " + go + " build -o app main.go");
  EXPECT_TRUE(record("-F 3999 -- ./app")
                  .matching(";runtime.systemstack;")
                  .often("^app;runtime.(goexit|mstart|mcall|morestack|rt0_go);", 0.98));
}

TEST_F(Bpf, TimeThatAFullRingLosesIsCounted) {
  build("deep_recursion.c");
  const Stacks stacks = record("-- sh -c 'kill -STOP $PPID; ./app 1000; kill -CONT $PPID'");
  EXPECT_GT(stacks.count(R"(;\[lost\];|;\[incomplete\];[^;]*;(.*_\[k\];)?$)"), 100);
  EXPECT_NEAR(stacks.total(), 999 * statistic("cpu_seconds"), 30);
  EXPECT_TRUE(stacks.never("^app;_start;.*;caller_b;.*;leaf_a;"));
}

TEST_F(Bpf, NothingStaysLoadedOnceProfIsKilled) {
  build("shares.c");
  const Job target = start("exec ./app 600");
  Job recording = start(fmt::format("exec prof record -p {}", target.pid()));
  const std::string ids = fmt::format("cat /proc/{}/fdinfo/* | sed -n 's/^prog_id:\\s*//p'", recording.pid());
  await(fmt::format("grep -q prof-reader /proc/{}/task/*/comm", recording.pid()));
  const uint32_t id = std::stoul(must(ids).out);
  EXPECT_TRUE(is_program_loaded(id));
  must(fmt::format("kill -KILL {}", recording.pid()));
  recording.wait();
  for (int tries = 0; tries < 600 && is_program_loaded(id); ++tries) usleep(100'000);
  EXPECT_FALSE(is_program_loaded(id));
  EXPECT_TRUE(target.is_running());
}

TEST_F(Bpf, OrdinaryUserGetsAnotherSamplerOrTheReason) {
  build("shares.c");
  expect_shares(record("-- ./app 0.5", ordinary_prof()));
  EXPECT_THAT(messages, ContainsRegex("sampled by (perf|ptrace)"));
  expect_refusal(ordinary_prof() + " record --sampler bpf -- true", 125, "CAP_BPF.*sudo");
  EXPECT_THAT(must("prof doctor").out, HasSubstr("ok   sampler: bpf"));
  if (is_perf_event_for_all()) {
    EXPECT_THAT(must(ordinary_prof() + " doctor").out, HasSubstr("note sampler: perf"));
  }
}

}  // namespace
}  // namespace prof::test
