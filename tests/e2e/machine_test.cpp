// What takes a whole machine, or a change to one. It is done in a guest, never where the tests run.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

/// The guest has two CPUs, and Debian's kernel with its own settings. $PROF_GUEST_KERNEL may name another of them.
class Machine : public RecordingTest {
 protected:
  void SetUp() override {
    if (!is_debian() || is_aarch64()) GTEST_SKIP() << "the guest is made on Debian for x86-64";
    build("shares.c");
  }

  /// `--- NAME` on a line of the output starts a part.
  void run_in_guest(const std::string& script, const std::string& programs = "") {
    write("script", script);
    output = must(fmt::format("$SOURCE/tests/guest/run {} script app {} $(command -v prof setpriv unshare)", kernel,
                              programs))
                 .out;
  }

  std::string part(const std::string& name) const {
    const size_t start = output.find('\n', output.find("--- " + name + '\n')) + 1;
    return output.substr(start, output.find("--- ", start) - start);
  }

  const std::string kernel = "$PROF_RUNTIMES/../kernels/x86_64-${PROF_GUEST_KERNEL:-own}/vmlinuz";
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

}  // namespace
}  // namespace prof::test
