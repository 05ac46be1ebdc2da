// What takes a whole machine, or a change to one. It is done in a guest, never where the tests run.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

/// `--- NAME` on a line of a guest's output starts a part.
std::string part_of(const std::string& output, const std::string& name) {
  const size_t start = output.find('\n', output.find("--- " + name + '\n')) + 1;
  return output.substr(start, output.find("--- ", start) - start);
}

/// The guest has two CPUs, and Debian's kernel with its own settings: the oldest build, which has the most faults.
/// $PROF_GUEST_KERNEL may name a suite whose kernel `./dev test --kernel` has fetched.
class Machine : public RecordingTest {
 protected:
  void SetUp() override {
    if (!is_debian() || is_aarch64()) GTEST_SKIP() << "the guest is made on Debian for x86-64";
    build("shares.c");
  }

  void run_in_guest(const std::string& script, const std::string& programs = "") {
    write("script", script);
    output = must(fmt::format("$SOURCE/tests/guest/run {} script app {} $(command -v prof setpriv unshare)", kernel,
                              programs))
                 .out;
  }

  std::string part(const std::string& name) const { return part_of(output, name); }

  const std::string kernel = "$PROF_RUNTIMES/../kernels/x86_64-${PROF_GUEST_KERNEL:-oldest}/vmlinuz";
  std::string output;
};

TEST_F(Machine, IsRecordedAsAWhole) {
  run_in_guest(R"(
    cp /bin/app /bin/resident
    resident 600 &
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    /bin/setpriv --reuid=1000 prof record -a -d 1 2>&1 | grep -q 'CAP_PERFMON.*sudo' || exit 1
    prof record -q -a -F 199 --no-inline --stack-size 8K -o - -- sh -c 'app 2; for n in 1 2 3 4 5 6 7 8; do ls -R /sys/kernel; done; sleep 1' 2>/dev/null
  )");
  const Stacks stacks(output);
  EXPECT_TRUE(stacks.matching("^resident;").mostly(";main;work;", 0.9));
  EXPECT_TRUE(stacks.matching("^app;").mostly(";main;work;", 0.8));
  EXPECT_GT(stacks.count(R"(^ls;.*;do_syscall_64_\[k\];)"), 0);
  EXPECT_TRUE(stacks.never(R"(^(swapper|pid-)|;do_idle_\[k\];[^;]*;[^;]*;native_safe_halt)"));
}

TEST_F(Machine, RefusalAtDebiansParanoidLevelHasItsTrueCauseAndAFixThatWorks) {
  must("gcc $W/refuse_perf.c -o refuse");
  run_in_guest(R"(
    try() { echo "--- $1"; shift; "$@" prof record --sampler perf -o - -q -- true 2>&1 >/dev/null && echo works; }
    user='/bin/setpriv --reuid=1000 --regid=1000 --clear-groups'
    try user $user
    try perfmon $user --inh-caps +perfmon --ambient-caps +perfmon
    try container /bin/setpriv --bounding-set -sys_admin
    try filtered /bin/setpriv --bounding-set -sys_admin refuse
    try namespace /bin/unshare -r
    try sys_admin /bin/setpriv --bounding-set -all,+sys_admin
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    try lowered $user
  )",
               "refuse");
  EXPECT_THAT(part("user"), ContainsRegex("paranoid is 3; run `sudo sysctl [^`]*=2`, or run prof with sudo"));
  EXPECT_THAT(part("perfmon"), HasSubstr("paranoid is 3, at which CAP_PERFMON does not help"));
  EXPECT_THAT(part("container"), ContainsRegex("paranoid is 3.*root here lacks CAP_SYS_ADMIN; .*--cap-add SYS_ADMIN"));
  EXPECT_THAT(part("filtered"), ContainsRegex("seccomp.*--cap-add SYS_ADMIN"));
  EXPECT_THAT(part("namespace"),
              ContainsRegex("paranoid is 3, and no user of a user namespace is exempt; .* on the host"));
  EXPECT_EQ(part("sys_admin"), "works\n");
  EXPECT_EQ(part("lowered"), "works\n");
}

TEST_F(Machine, CpuThatComesOnlineIsSampled) {
  run_in_guest(R"(
    for scope in command -a; do
      echo "--- $scope"
      echo 0 >/sys/devices/system/cpu/cpu1/online
      prof record -q ${scope#command} -F 199 -o - -- sh -c '
        for state in 1 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; sleep 0.5; done; taskset 2 app 1 >/dev/null'
    done
  )");
  for (const std::string scope : {"command", "-a"})
    EXPECT_GT(Stacks(part(scope)).count("^app;.*;main;work;"), 100) << scope;
}

TEST_F(Machine, ThrottledTimeIsLabelledAndItsCauseGiven) {
  run_in_guest(R"(
    echo '--- messages'
    prof record -F 2000 --stack-size 4K -o out.folded -- sh -c 'echo 250 >/proc/sys/kernel/perf_event_max_sample_rate; app 2' 2>&1
    echo '--- stacks'
    cat out.folded
  )");
  const Stacks stacks(part("stacks"));
  EXPECT_GT(stacks.count(R"(^app;\[lost\];)"), stacks.count(";main;work;")) << output;
  EXPECT_THAT(part("messages"), ContainsRegex("lost[^\n]*the kernel throttled the sampling; lower -F"));
}

TEST_F(Machine, AnotherPerfSessionIsNotDisturbed) {
  must("gcc $W/other_session.c -o other");
  run_in_guest(R"(
    mkfifo input
    other <input >counts & other=$!
    exec 3>input
    until test -s counts; do sleep 0.1; done
    prof record -q -d 1 -p $other 3>&-
    exec 3>&-
    wait $other
    cat counts
  )",
               "other");
  EXPECT_THAT(output, ContainsRegex("ready\n[1-9][0-9]+ 0\n"));
}

/// The guest has BusyBox, the portable executable for arm64, and an emulated PMU.
class Arm64Package : public RecordingTest {
 protected:
  void SetUp() override {
    if (is_aarch64() || run("test -e " + program).status != 0)
      GTEST_SKIP() << "needs what `./dev package` cross-builds";
    must("$SOURCE/tests/roots/kernel $PROF_RUNTIMES/../kernels/aarch64-own aarch64 own");
    must("aarch64-linux-gnu-gcc -O2 -static $W/shares.c -o app");
  }

  std::string run_in_guest(const std::string& script, const std::string& programs = "") const {
    write("script", script);
    return must(fmt::format("CPU=aarch64 BUSYBOX=$PROF_RUNTIMES/../roots/aarch64-libraries/root/bin/busybox "
                            "$SOURCE/tests/guest/run $PROF_RUNTIMES/../kernels/aarch64-own/vmlinuz script app {} {}",
                            program, programs))
        .out;
  }

  const std::string program = build_dir() + "/aarch64-package/portable/prof";
};

TEST_F(Arm64Package, RecordsAttachesAndProfilesTheHeap) {
  write("leak.c", "void* leak(void) { return __builtin_malloc(77777); }\nint main(void) { return !leak(); }");
  must("aarch64-linux-gnu-gcc leak.c -o leak -Wl,--dynamic-linker=/bin/ld-linux-aarch64.so.1,-rpath,/bin");
  const std::string output = run_in_guest(R"(
    echo '--- wrapped'; prof record -q -o - -o page.html -- app
    app 60 &
    echo '--- attached'; prof record -q -o - -d 1 -p $!
    kill $!
    echo '--- heap'; prof heap -q --interval 1 --value inuse_space -o - -- leak
    echo '--- page'; grep -c heavy page.html
  )",
                                          "leak /usr/aarch64-linux-gnu/lib/{ld-linux-aarch64.so.1,libc.so.6}");
  for (const char* name : {"wrapped", "attached"}) expect_shares(Stacks(part_of(output, name)), "^app;_start;.*;main;");
  EXPECT_EQ(Stacks(part_of(output, "heap")).count(";main;leak;$"), 77777);
  EXPECT_EQ(part_of(output, "page"), "1\n");
}

// Its clock gives each instruction two nanoseconds, and each cycle one.
TEST_F(Arm64Package, SamplesHardwareEventsAndSaysWhenCountersAreShared) {
  const std::string output = run_in_guest(R"(
    for event in cycles instructions; do echo "--- $event"; prof record -e $event -q -o - -- app 1; done
    echo '--- shared'
    app 60 & target=$!
    for number in 1 2 3 4 5 6; do prof record -e instructions -F 99 -q -d 2 -p $target -o $number.folded & done
    sleep 5
  )");
  const Stacks cycles(part_of(output, "cycles"));
  EXPECT_NEAR(cycles.total(), 1e9, 5e7);
  EXPECT_TRUE(cycles.mostly("^app;_start;.*;main;work;(light|heavy);"));
  EXPECT_NEAR(cycles.count(";work;light;"), 2.5e8, 7e7);
  // QEMU interrupts for these only now and then, so most are [unsampled].
  EXPECT_NEAR(Stacks(part_of(output, "instructions")).total(), 5e8, 2.5e7);
  EXPECT_THAT(part_of(output, "shared"), ContainsRegex("counters for only [1-8][0-9]% of the time"));
}

}  // namespace
}  // namespace prof::test
