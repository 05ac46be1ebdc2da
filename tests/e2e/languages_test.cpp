// Go, Rust, musl and 32-bit programs.
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Languages = RecordingTest;

/// Debian's Go has the table format of 1.18, and conda-forge's that of 1.20 and later.
class Go : public RecordingTest, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    go_ = GetParam() == std::string("debian") ? "/usr/bin/go" : "$PROF_RUNTIMES/go/bin/go";
    if (run("test -x " + go_).status != 0) skip_for_want_of("the " + std::string(GetParam()) + " Go");
  }

  void go_build(const std::string& arguments) const {
    must("GOCACHE=$PROF_RUNTIMES/go-cache GOPROXY=off GOTOOLCHAIN=local CC=gcc CGO_ENABLED=1 " + go_ +
         " build -o app " + arguments);
  }

 private:
  std::string go_;
};

TEST_P(Go, WholeAndNamedHoweverItIsLinked) {
  for (const std::string flags : {"", "-ldflags='-s -w'", "-buildmode=pie -ldflags='-s -w -linkmode=external'"}) {
    SCOPED_TRACE(flags);
    go_build(flags + " $W/go/shares.go");
    const Stacks stacks = record("-o out.pb.gz -- ./app");
    EXPECT_TRUE(stacks.mostly("^app;runtime.goexit;([^;]*;)?main.work;main.(light|heavy);main.spin;", 0.9));
    EXPECT_TRUE(stacks.divide(";main.light;", ";main.heavy;", 0.25));
    EXPECT_TRUE(Stacks(must("prof report out.pb.gz --lines -o -").out)
                    .matching(";main.heavy.*spin")
                    .mostly(R"(;main.heavy \(shares.go:21\);main.spin \(shares.go:1[12]\);)"));
  }
}

TEST_P(Go, SystemStackNeverLeadsToAWrongCaller) {
  go_build("$W/go/shares.go");
  const Stacks marking = record("-- ./app garbage").matching(";runtime.gcBgMarkWorker.func2;");
  EXPECT_TRUE(marking.mostly(
      R"(^app;(\[incomplete\]|runtime.goexit;(runtime.gcBgMarkStartWorkers.gowrap1;)?runtime.gcBgMarkWorker);runtime.systemstack;)",
      1));
  // Before Go 1.21 the switch leaves no way back to the goroutine.
  if (GetParam() != std::string("debian")) {
    EXPECT_GT(marking.without(kIncomplete).total(), 20);
  }
}

TEST_P(Go, CallsIntoCAreWalked) {
  go_build("$W/go/with_c.go");
  const Stacks stacks = record("-- ./app");
  EXPECT_TRUE(stacks.mostly(";runtime.asmcgocall;.*in_c;inner;", 0.9));
  EXPECT_TRUE(stacks.matching(";inner;").mostly(
      R"(^app;(\[incomplete\]|runtime.goexit;runtime.main;main.main;main.callC;.*);runtime.asmcgocall;)", 1));
}

TEST_P(Go, CallsBackFromCLeadToTheGoroutinesStart) {
  must("cp -r $W/go/callbacks/* .; sed -i \"s|../../spin.h|$W/spin.h|\" sides.c; echo 'module callbacks' > go.mod");
  go_build(".");
  const Stacks stacks = record("-- ./app");
  EXPECT_TRUE(
      stacks.matching("backInGo;$")
          .mostly(
              "^app;runtime.goexit;runtime.main;main.main;main._Cfunc_enter_c;runtime.cgocall;.*;runtime.cgocallback;",
              0.99));
  EXPECT_TRUE(stacks.never("backInGo;.*;enter_c;|_Cfunc_enter_c;runtime.cgocall;runtime.asmcgocall;(.*;)?inner_c;"));
}

INSTANTIATE_TEST_SUITE_P(From, Go, testing::Values("debian", "conda"),
                         [](const auto& parameter) { return parameter.param; });

TEST_F(Languages, RustInBothManglingsWithInlinedIterators) {
  for (const std::string flags : {"", "-C symbol-mangling-version=v0"}) {
    SCOPED_TRACE(flags);
    must("rustc -O -g $W/shares.rs -o app " + flags);
    const Stacks stacks = record("-- ./app");
    const std::string to_spin =
        kToMain + ".*;shares::main;shares::work(::<u32>)?;.*;shares::(light|heavy);shares::spin;";
    EXPECT_TRUE(stacks.mostly(to_spin));
    EXPECT_TRUE(stacks.often(to_spin + "[^;]*fold", 0.95));
    EXPECT_TRUE(stacks.divide(";shares::light;", ";shares::heavy;", 0.25));
    EXPECT_TRUE(stacks.never("::h[0-9a-f]{16}"));
  }
}

TEST_F(Languages, MuslWithItsThreadsAndSignals) {
  for (const std::string flags : {"", "-static"}) {
    SCOPED_TRACE(flags);
    must("musl-gcc -O2 $W/descendants.c -o app " + flags + "; musl-gcc -O2 $W/library_calls.c -o calls " + flags);
    // On arm64, its start-up code ends in tail calls.
    const std::string to_main = is_aarch64() ? ";[^[;]*;main;" : ";_start;.*;main;";
    EXPECT_TRUE(record("-- ./app /bin/true").mostly("^app" + to_main + "forked;|^app;[^[;]*;[^;]*;threaded;"));
    const Stacks handling = record("-- ./calls signal");
    EXPECT_TRUE(handling.mostly("^calls" + to_main + "send_signal;raise;.*;on_signal;", 0.9));
    EXPECT_TRUE(handling.never("jmp;on_signal"));  // A label with no size comes before the trampoline.
  }
}

TEST_F(Languages, ThirtyTwoBitProgramIsReportedAsUnsupportedAndNotGarbled) {
  write("arm.c",
        "void heavy(void) { for (volatile int i = 0; i < 30000000; ++i); }\n"
        "void _start(void) { heavy(); __asm__(\"mov r0, #0; mov r7, #1; svc #0\"); }\n");
  must(is_aarch64() ? "command clang --target=armv7-linux-gnueabihf -nostdlib -static -fuse-ld=lld arm.c -o app"
                    : "gcc -m32 -O2 $W/shares.c -o app");
  if (run("./app 0").status != 0) GTEST_SKIP() << "this kernel does not run 32-bit programs";
  const Stacks stacks = record("-- ./app");
  EXPECT_TRUE(stacks.mostly(R"(^app;\[incomplete\];(light|heavy);)"));
  EXPECT_THAT(messages, HasSubstr("32-bit programs are unsupported"));
}

}  // namespace
}  // namespace prof::test
