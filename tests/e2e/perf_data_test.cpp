// `prof report` on what the real perf has recorded.
#include <fmt/format.h>
#include <linux/perf_event.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

const std::string kPerf = "HOME=$PWD perf record -q --no-bpf-event -F 999 ";
// Left to choose, perf 6.1 asks for SVE's vector length, which the kernel refuses to give with a software event.
const std::string kDwarf = kPerf + "-e cpu-clock --call-graph dwarf " +
                           "$([ $HOSTTYPE != aarch64 ] || echo --user-regs=$(printf x%d, {0..29})lr,sp,pc) ";

class PerfData : public RecordingTest {
 protected:
  Stacks report(const std::string& arguments = "perf.data", const std::string& before = "") {
    const Outcome outcome = must(before + "HOME=$PWD prof report -o - " + arguments);
    messages = outcome.err;
    return Stacks(outcome.out);
  }

  int64_t samples_by_perf() const { return std::stol(must("perf script -i perf.data -G -F tid | wc -l").out); }
};

struct Form {
  const char* name;
  const char* options;
};

class EachForm : public PerfData, public testing::WithParamInterface<Form> {};

TEST_P(EachForm, GivesEverySampleWithItsStack) {
  build("shares.c");
  must(kDwarf + GetParam().options + " -- sh -c './app 0.5; true'");
  const Stacks stacks = report();
  EXPECT_EQ(messages, "");
  expect_shares(stacks);
  EXPECT_EQ(stacks.walked().total(), samples_by_perf());
  EXPECT_EQ(report("-", "cat perf.data | ").heaviest(), stacks.heaviest());
}

INSTANTIATE_TEST_SUITE_P(
    PerfData, EachForm,
    testing::Values(Form{"File", ""}, Form{"Compressed", "-z"}, Form{"Pipe", "-o - >perf.data"},
                    Form{"CompressedPipe", "-z -o - >perf.data"}, Form{"BuildIdsInMappings", "--buildid-mmap"},
                    Form{"MoreFields", "-d -R -W --sample-cpu --sample-identifier --running-time -s"}),
    [](const auto& form) { return form.param.name; });

TEST_F(PerfData, AttachAndLivePipe) {
  build("shares.c");
  const Job target = start("exec ./app 600");
  await(fmt::format("grep -q app /proc/{}/comm", target.pid()));
  expect_shares(report("-", kDwarf + fmt::format("-p {} -o - -- sleep 1 | ", target.pid())));
}

TEST_F(PerfData, FramePointersGiveTrueCallersOrNone) {
  build("shares.c", "-fno-omit-frame-pointer");
  must(kPerf + "-e cpu-clock -g -- ./app 0.5");
  expect_shares(report(), ";main;");
  build("shares.c");
  must(kPerf + "-e cpu-clock -g -- ./app 0.3");
  EXPECT_TRUE(report().mostly("^app" + kIncomplete + "(light|heavy);", 0.9));
  EXPECT_THAT(must("prof report perf.data").out, HasSubstr("--call-graph dwarf"));
}

TEST_F(PerfData, CallerOfALeafWithNoFrameIsNotSkipped) {
  write("app.c", R"(#define KEEP __attribute__((noipa))
    KEEP long leaf(long n) { for (int i = 0; i < 100000; ++i) n = n * 31 + (n >> 7); return n; }
    KEEP long middle(long n) { return leaf(n) + 1; }
    int main(void) { long n = 1; for (int i = 0; i < 3000; ++i) n = middle(n); return n == 0; })");
  must("gcc -O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer app.c -o app; " + kPerf + "-e cpu-clock -g -- ./app");
  EXPECT_TRUE(report().mostly(";main;middle;leaf;", 0.9));
}

TEST_F(PerfData, EventIsChosenByValue) {
  build("touch_pages.c");
  must(kDwarf + "-e page-faults/period=20/ -- ./app");
  EXPECT_THAT(must("prof report perf.data").err, HasSubstr("also has samples of faults"));
  const Stacks faults = report("--value faults perf.data");
  EXPECT_EQ(faults.walked().total(), 20 * std::stol(must("perf script -G -F event | grep -c page-faults").out));
  EXPECT_TRUE(faults.mostly(kToMain, 0.9));
}

TEST_F(PerfData, FirstEventWithSamplesIsShown) {
  build("shares.c");
  for (const char* options : {"", "-o - >perf.data"}) {
    must(kPerf + "-e alignment-faults -e cpu-clock -e page-faults " + options + " -- ./app 0.2");
    const int64_t samples = std::stol(must("perf script -i perf.data -F event | grep -c cpu-clock").out);
    EXPECT_EQ(report().walked().total(), samples) << options;
    EXPECT_EQ(report("-", "cat perf.data | ").walked().total(), samples) << options;
    EXPECT_THAT(messages, HasSubstr("also has samples of faults;"));
  }
}

TEST_F(PerfData, TextOfPerfScriptGivesEverySampleWhateverItsFields) {
  build("shares.c");
  must("mv app 'my app'; " + kDwarf + "--sample-cpu -- './my app' 0.3");
  const int64_t heavy = std::stol(must("perf script -F ip,sym | grep -c ' heavy$'").out);
  for (const std::string fields :
       {"", "--header --ns --show-mmap-events", "-F +pid,+misc", "-F comm,ip,sym", "-F ip,sym",
        "-F comm,tid,period,event,ip,sym,dso", "-F comm,pid,tid,cpu,time,ip,sym,symoff"}) {
    const std::string process = fields == "-F ip,sym" ? "^" : "^my app;";
    const Stacks stacks = report("-", "perf script " + fields + " | ");
    EXPECT_EQ(messages, "") << fields;
    EXPECT_EQ(stacks.total(), samples_by_perf()) << fields;
    EXPECT_EQ(stacks.count(process + "_start;.*;main;work;heavy;"), heavy) << fields << stacks.heaviest();
    const Stacks leaves = report("-", "perf script -G " + fields + " | ");
    EXPECT_EQ(leaves.total(), stacks.total()) << fields;
    EXPECT_EQ(leaves.count(process + "\\[incomplete\\];heavy;$"), stacks.count(";heavy;$"))
        << fields << leaves.heaviest();
  }
  EXPECT_EQ(report("--value cpu -", "perf script | ").total(), report("--value cpu perf.data").total());
}

TEST_F(PerfData, TruncatedFileGivesWhatItHolds) {
  build("shares.c");
  for (const char* options : {"", "-z -m 16", "-o - >perf.data"}) {
    must(kDwarf + options + " -- ./app");
    const int64_t all = report().walked().total();
    must("truncate -s $(($(stat -c %s perf.data) * 2 / 3 | 1)) perf.data");
    const Stacks stacks = report();
    EXPECT_THAT(messages, HasSubstr("perf.data is truncated")) << options;
    EXPECT_GT(stacks.walked().total(), all / 3) << options;
    EXPECT_LT(stacks.walked().total(), all) << options;
    EXPECT_TRUE(stacks.mostly(kToMain + "work;")) << options;
  }
  expect_refusal("head -c 20 perf.data | prof report -", 1, "header");
}

TEST_F(PerfData, RebuiltProgramIsNeverUsed) {
  for (const char* options : {"-N", "-o - >perf.data"}) {
    build("shares.c");
    must(kDwarf + options + " -- ./app 0.3; sleep 0.02");
    build("shares.c", "-Dheavy=impostor");
    EXPECT_TRUE(report().never("impostor|;main;")) << options;
    EXPECT_THAT(messages, HasSubstr("has changed since it was recorded")) << options;
  }
}

TEST_F(PerfData, ProgramOverwrittenDuringTheRecordingNamesOnlyItsLaterRun) {
  for (const auto& [options, copy] : {std::pair{"", "cp"}, {"-N", "cp -p"}, {"-z", "cp -p"}, {"", "mv"}}) {
    build("shares.c", "-Dheavy=impostor");
    must("mv app next");
    build("shares.c");
    must(kDwarf + options + " -- sh -c './app 0.3; " + copy + " next app; sleep 2; ./app 0.3'");
    const Stacks stacks = report();
    // Three quarters of the later half.
    const auto all = static_cast<double>(stacks.count("^app;"));
    EXPECT_NEAR(static_cast<double>(stacks.count(";impostor;")) / all, 0.375, 0.2) << options;
  }
}

TEST_F(PerfData, ProgramOverwrittenBeforeAPipeIsReadIsNotUsed) {
  build("shares.c", "-Dheavy=impostor");
  must("mv app next");
  build("shares.c");
  must(kDwarf + "-k mono -o - -- ./app 0.3 >perf.data");
  must("sleep 0.1; cp -p next app");
  EXPECT_TRUE(report("-", "cat perf.data | ").never("impostor"));
}

TEST_F(PerfData, PerfsOwnCopyStandsInForADeletedProgram) {
  build("shares.c");
  must(kDwarf + "-- ./app 0.5; rm app");
  expect_shares(report());
}

TEST_F(PerfData, KernelFramesHaveTheNamesThatPerfGives) {
  if (geteuid() != 0) GTEST_SKIP() << "only root sees the kernel";
  must(kDwarf + "-- dd if=/dev/urandom of=/dev/null bs=1M count=100");
  const Stacks stacks = report();
  EXPECT_TRUE(stacks.mostly(";vfs_read[^;]*;", 0.8));
  EXPECT_EQ(stacks.count(";vfs_read[^;]*;"), std::stol(must("perf script -F ip,sym | grep -c ' vfs_read$'").out));
}

TEST_F(PerfData, GeneratedCodeIsNamedWithoutInjectAndItsFilesStay) {
  for (const char* flags : {"--perf-prof", "--perf-basic-prof"}) {
    must(kDwarf + "--call-graph dwarf,32768 -k mono -- sh -c 'echo $$ >pid; exec node " + flags + " $W/shares.js 1'");
    const Stacks stacks = report();
    EXPECT_TRUE(stacks.mostly("^[^;]*;(_start|[^;]*clone[^;]*|thread_start);", 0.8)) << flags;
    EXPECT_TRUE(stacks.divide(";light;", ";heavy;", 0.25)) << flags;
  }
  must("rm jit-*.dump /tmp/perf-$(cat pid).map");
}

TEST_F(PerfData, ReusedAddressesAreToldApartOnlyOnTheRuntimesClock) {
  build("stand_in_jit.c");
  must(kDwarf + "-k mono -- ./app reuse");
  EXPECT_TRUE(report().divide(";generated_light;", ";generated_heavy;", 0.25));
  must(kDwarf + "-- ./app reuse");
  EXPECT_TRUE(report().never("generated_light|generated_heavy"));
}

TEST_F(PerfData, FormOfANewerPerfIsRefusedAndNotMisread) {
  build("shares.c");
  must("perf record -q -e cpu-clock -g -o perf.data ./app 0.1");
  const std::string file = read("perf.data");
  const size_t attributes = ByteReader(as_bytes(file), 24).u64();
  const auto with_bit = [&](size_t field, size_t bit) {
    std::string changed = file;
    changed[attributes + field + bit / 8] |= static_cast<char>(1 << bit % 8);
    write("newer.data", changed);
    return "prof report newer.data";
  };
  expect_refusal(with_bit(offsetof(perf_event_attr, read_format) + 8, 38), 1, "chains are deferred.*without `defer`");
  expect_refusal(with_bit(offsetof(perf_event_attr, sample_type), 30), 1, "newer than this prof");
}

}  // namespace
}  // namespace prof::test
