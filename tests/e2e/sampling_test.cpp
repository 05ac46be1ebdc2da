// What is sampled, and that all the time is accounted for.
#include <cmath>
#include <csignal>

#include "core/process/procfs.h"
#include "core/source/perf/perf_event.h"
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Sampling : public RecordingTest {
 protected:
  /// The CPU clock runs on while a hypervisor has the CPU, and a workload's own does not.
  void expect_milliseconds(int64_t samples, double spent, double margin) const {
    EXPECT_GT(samples, spent - margin) << read("out.folded");
    EXPECT_LT(samples, spent + margin + stolen_ms()) << read("out.folded");
  }
};

bool users_see_the_kernel() { return kernel_setting("perf_event_paranoid") < 2; }

TEST_F(Sampling, SharesAreRightWithoutFramePointers) {
  build("shares.c");
  expect_shares(record("-- ./app"));
  EXPECT_THAT(messages, ContainsRegex("s of CPU in .* samples: .* whole.* named, [0-9]+ lost\n +[0-9.]+%  heavy"));
  EXPECT_THAT(messages, HasSubstr("wrote out.folded"));
}

TEST_F(Sampling, WorksForAnOrdinaryUser) {
  build("shares.c");
  expect_shares(record("-- ./app", ordinary_prof()));
}

TEST_F(Sampling, FrequencySetsTheCountButNotTheTime) {
  build("shares.c");
  const Stacks counted = record("-F 4000 -o out.pb.gz -- ./app 0.4");
  const double seconds = statistic("cpu_seconds");
  EXPECT_GE(seconds, 0.39);
  EXPECT_NEAR(counted.total(), 4000 * seconds, 4000 * seconds * 0.02);
  EXPECT_NEAR(Stacks(must("prof report out.pb.gz --value cpu -o -").out).total(), seconds * 1e9, seconds * 1e9 * 0.02);
}

TEST_F(Sampling, RateAboveTheKernelsLimitIsClampedAndWeighedRightly) {
  build("shares.c");
  const Stacks nanoseconds = record("-F 5000000 --stack-size 512 --value cpu -- ./app 0.1");
  EXPECT_THAT(messages, HasSubstr("above the kernel's limit"));
  EXPECT_NEAR(nanoseconds.total(), statistic("cpu_seconds") * 1e9, statistic("cpu_seconds") * 1e9 * 0.1);
}

TEST_F(Sampling, ThreadsChildrenAndTheirProgramsAreFollowed) {
  build("descendants.c");
  must("gcc -O2 -no-pie $W/shares.c -o other");
  const Stacks stacks = record("--threads -- ./app ./other");
  const std::string in_thread = "^app;side:thread;((__)?clone3?|thread_start);start_thread;threaded;";
  EXPECT_TRUE(stacks.divide(in_thread, "^app;app;_start;.*;main;forked;", 0.5));
  EXPECT_TRUE(stacks.divide(in_thread, "^other;other;_start;.*;main;work;", 0.5));
  EXPECT_TRUE(stacks.mostly(";(threaded|forked|work);"));
}

TEST_F(Sampling, KernelFramesAreNamedAndSitOnTheUserStack) {
  if (geteuid() != 0 && !users_see_the_kernel()) GTEST_SKIP() << "needs root";
  build("library_calls.c");
  // The loader reads too.
  EXPECT_TRUE(
      record("-- ./app kernel").matching(";main;").mostly(kToMain + R"(read_zeros;read;.*;vfs_read_\[k\];)", 0.9));
}

TEST_F(Sampling, SystemCallsOfAnOrdinaryUserAreShownAsUnsampled) {
  if (users_see_the_kernel() || !is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  build("library_calls.c");
  const Stacks stacks = record("-- ./app kernel", ordinary_prof());
  EXPECT_GT(stacks.count(R"(^app;\[unsampled\];$)"), 300);
  EXPECT_NEAR(stacks.total(), statistic("cpu_seconds") * 999, 10);
}

TEST_F(Sampling, TasksShorterThanAPeriodAreShownAsUnsampled) {
  const Stacks stacks = record("-F 100 -- bash -c 'for i in {1..500}; do /bin/true; done'");
  EXPECT_GT(stacks.count(R"(^bash;\[unsampled\];$)"), 5);
  EXPECT_NEAR(stacks.total(), statistic("cpu_seconds") * 100, 2);
}

TEST_F(Sampling, StreamOfShortProcessesLeavesLittleUnsampled) {
  if (geteuid() != 0 && !users_see_the_kernel()) GTEST_SKIP() << "needs root";
  if (kernel_setting("perf_event_max_sample_rate").value_or(0) < 8000) GTEST_SKIP() << "needs a higher rate";
  must("gcc -O2 -pthread $W/crowd.c -o app");
  const Stacks stacks = record("-- ./app processes 600 3");
  const double excused =
      std::stod(must("awk '/(stolen|exit)_nanoseconds/ { sum += $2 } END { print sum / 1e6 }' stats.json").out);
  // At the plain rate, each would leave half a sample on every CPU that it had run on.
  EXPECT_LT(stacks.count(R"(;\[unsampled\];)"), 600 * 0.35 + 1.5 * excused);
}

TEST_F(Sampling, FullRingIsCountedAsLostAndLaterStacksAreRight) {
  build("shares.c");
  must("gcc -O2 -DHEAVY=started_unseen $W/shares.c -o second");
  // The command stops prof while it overflows the rings and starts another program, then lets prof go on.
  const Stacks stacks = record(
      "--sampler perf -- bash -c 'kill -STOP $PPID; ./app 0.8; ./second 0.8 & sleep 0.1; kill -CONT $PPID; wait'");
  EXPECT_GT(stacks.count(R"(^app;\[lost\];$)"), 300);
  EXPECT_NEAR(stacks.total(), statistic("cpu_seconds") * 999, stacks.total() * 0.05 + stolen_ms());
  EXPECT_GT(stacks.count(";main;work;started_unseen;"), 300);
  EXPECT_THAT(messages, HasSubstr("was lost"));
}

TEST_F(Sampling, LostRecordsThatAreNoSamplesWeighNothing) {
  build("awkward_time.c");
  // The kernel's snapshots fill the ring at once. With BPF's small ones, that depends on how fast this machine maps.
  const Stacks stacks =
      record("--sampler perf -- bash -c 'kill -STOP $PPID; ./app remap; kill -CONT $PPID; sleep 0.1'");
  EXPECT_GT(stacks.count(R"(^app;\[lost\];$)"), 500);
  expect_milliseconds(stacks.total(), 1000, 60);
}

TEST_F(Sampling, EachProcessHasItsOwnLoss) {
  build("shares.c");
  must("cp app second");
  const Stacks stacks = record(
      "--sampler perf -- taskset -c 0 bash -c 'kill -STOP $PPID; ./app 0.4 & ./second 0.9; wait; kill -CONT $PPID'");
  EXPECT_GT(stacks.count(R"(;\[lost\];$)"), 800);
  // The census shares out the 800 ms in which both run in 75 ticks, each of which may find either.
  expect_milliseconds(stacks.count("^app;"), 400, 5 * std::sqrt(75 * 0.25) * 10.5);
  expect_milliseconds(stacks.count("^(app|second);"), 1300, 50);
}

// Samples that kept step with it would all be in one half.
TEST_F(Sampling, LoopWithThePeriodOfTheSamplesIsDividedRightly) {
  build("awkward_time.c");
  EXPECT_TRUE(record("-F 200 -- ./app lockstep").divide(";first_half;", ";second_half;", 0.5));
}

TEST_F(Sampling, ThreadThatExecsKeepsItsTimeInBothPrograms) {
  build("awkward_time.c");
  must("gcc -O2 $W/shares.c -o second");
  for (const std::string sampler : {"perf", "ptrace"}) {
    SCOPED_TRACE(sampler);
    const Stacks stacks = record("-F 999 --sampler " + sampler + " -- ./app exec ./second");
    expect_milliseconds(stacks.count("^app;.*;work_and_exec;"), 200, 50);
    expect_milliseconds(stacks.count("^second;_start;"), 400, 50);
    EXPECT_THAT(messages, Not(HasSubstr("being traced")));
  }
}

// That is each CPU's share of the usual 8 MiB on a machine with 64.
TEST_F(Sampling, LittleLockedMemoryStillGivesWholeStacksAndNoWarning) {
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  build("deep_recursion.c");
  const Stacks stacks =
      record("-F 99 --no-stitch -- ./app 100 long", "ulimit -l $((128 * $(nproc --all))); " + ordinary_prof());
  EXPECT_TRUE(stacks.mostly(kToMain + "caller_[ab];sink;"));
  EXPECT_GT(statistic("stack_size"), 65'000);
  EXPECT_THAT(messages, Not(HasSubstr("warning")));
}

TEST_F(Sampling, CpuThatIsNotListedAsOnlineIsSampled) {
  if (run("taskset -c 0 taskset -c 1 unshare -rm true").status != 0) GTEST_SKIP() << "needs two CPUs and a namespace";
  build("shares.c");
  write("online", "0\n");
  write("inside", R"(mount --bind online /sys/devices/system/cpu/online; exec taskset -c 0 prof "$@")");
  expect_shares(
      record("-- taskset -c 1 ./app", (geteuid() == 0 ? "unshare -m" : "unshare -rm") + std::string(" sh -e inside")));
}

TEST_F(Sampling, PageFaultsAreWeighedByTheirPeriod) {
  build("touch_pages.c");
  const Stacks faults = record("-e page-faults -- ./app");
  EXPECT_NEAR(faults.total(), 40'000, 1'000);
  EXPECT_NEAR(static_cast<double>(faults.count(";main;few;")) / static_cast<double>(faults.count(";main;(few|many);")),
              0.25, 0.06);
}

TEST_F(Sampling, HardwareEventWorksOrListsTheEventsThatDo) {
  build("shares.c");
  if (open_perf_event(base_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS), 0, -1)) {
    EXPECT_TRUE(record("-e instructions -- ./app").mostly(";main;work;"));
  } else {
    expect_refusal("prof record -e instructions -- true", 125, "no counter for 'instructions'.*cpu-clock.*page-faults");
  }
}

TEST_F(Sampling, NoSamplesGiveAValidEmptyProfileAndAReason) {
  EXPECT_EQ(record("-F 1 -o out.pb.gz -- true").total(), 0);
  EXPECT_THAT(messages, HasSubstr("no samples: it ran too briefly"));
  EXPECT_THAT(must("prof report out.pb.gz").out, HasSubstr("0 samples"));
}

TEST_F(Sampling, MostlyIdleProgramIsPointedOut) {
  build("shares.c");
  record("-- sh -c './app 0.05; sleep 0.6'");
  EXPECT_THAT(messages, HasSubstr("on a CPU for only"));
}

}  // namespace
}  // namespace prof::test
