// Whole and true stacks, however the program was built and whatever it is doing.
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Walking = RecordingTest;

TEST_F(Walking, AnyLinkerAndLayout) {
  for (const std::string command :
       {"clang -O2 -fuse-ld=lld", "clang -O2 -fuse-ld=lld -no-pie", "gcc -O2 -static", "gcc -O2 -static-pie",
        "gcc -O2 -Wl,--no-eh-frame-hdr", "gcc -O2 -Wl,-z,noseparate-code", "gcc -O2 -g -gz $NO_CFI"}) {
    SCOPED_TRACE(command);
    must(command + " $W/shares.c -o app");
    expect_shares(record("-- ./app 0.3"));
  }
}

TEST_F(Walking, ThroughLibcToACallback) {
  build("library_calls.c");
  EXPECT_TRUE(record("-- ./app sort").mostly(kToMain + "sort_values;qsort.*;by_value;"));
}

TEST_F(Walking, FromTheVdso) {
  build("library_calls.c");
  const Stacks stacks = record("-- ./app clock");
  EXPECT_TRUE(stacks.mostly(kToMain + "read_clock;"));
  // The workload also reads a clock to know when to stop.
  EXPECT_TRUE(
      stacks.without(";main;clock_gettime").mostly(";read_clock;clock_gettime;(.vdso|__vdso|__kernel_clock)", 0.5));
}

TEST_F(Walking, AcrossASignalFrame) {
  build("library_calls.c");
  EXPECT_TRUE(record("-- ./app signal")
                  .mostly(kToMain + "send_signal;raise;.*;__(restore_rt|kernel_rt_sigreturn);on_signal;", 0.9));
}

TEST_F(Walking, DuringTheLoadersStartUp) {
  const Stacks loading =
      record("-F 10000 -- bash -c 'for i in {1..30}; do LD_BIND_NOW=1 prof --version; done'").matching(";_dl_start;");
  // While the stack's next page is being faulted in, the kernel copies nothing.
  EXPECT_TRUE(loading.without(kIncomplete + ".*_page_fault").mostly("^(bash|prof);_start;_dl_start;", 1));
}

TEST_F(Walking, GarbageOnTheStackCostsOnlyTheFramesBeyondIt) {
  build("smashed_stack.c");
  for (const std::string garbage : {"0", "1", "0x4141414141414141", "0xffffffffffffffff"}) {
    SCOPED_TRACE(garbage);
    const Stacks stacks = record("-- ./app " + garbage);
    EXPECT_TRUE(stacks.divide(R"(^app;\[incomplete\];smash;under_garbage;)", kToMain + "intact;", 0.5));
    EXPECT_TRUE(stacks.never(";(main|intact);smash;under_garbage;|^app;smash"));
    EXPECT_THAT(messages, HasSubstr("stopped in app"));
  }
}

TEST_F(Walking, CorruptCfiCostsNoMoreThanItsOwnFrames) {
  build("shares.c");
  must(R"(read -r size offset < <(objdump -h app | awk '$2 == ".eh_frame" { print $3, $6 }')
          yes 'not CFI' | head -c $((16#$size)) | dd of=app bs=1 seek=$((16#$offset)) conv=notrunc)");
  expect_shares(record("-- ./app"));
}

TEST_F(Walking, ExceptionsThatAreLandingShowTheirThrower) {
  for (const std::string flags : {"", "-fno-omit-frame-pointer"}) {
    must("g++ -O2 $W/exceptions.cpp -o app " + flags);
    const Stacks stacks = record("--no-inline -F 5000 -- ./app").matching(";_Unwind_(Resume|RaiseException);");
    EXPECT_TRUE(
        stacks.without(kIncomplete).mostly(kToMain + "catcher;(passer;(cleaner;(thrower;__cxa_throw;)?)?)?_Unwind", 1));
    // At the very last instructions it has left the frames in between. About 6 of 2,400 samples fall there.
    EXPECT_TRUE(stacks.mostly(kToMain + "catcher;passer;cleaner;", flags.empty() ? 0.99 : 0.9));
  }
}

}  // namespace
}  // namespace prof::test
