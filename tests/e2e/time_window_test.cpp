// --from and --to, on programs that do one thing after another.
#include <fmt/format.h>

#include "core/process/procfs.h"
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Windows : public RecordingTest {
 protected:
  Windows() {
    build("shares.c");
    must("cp app first; cp app second");
  }

  Stacks part(const std::string& options) const { return Stacks(must("prof report -o - " + options).out); }

  /// The moment at which `second` takes over, to within a step.
  void expect_handover(const std::string& files) const {
    const int64_t firsts = part(files).count("^first;");
    int milliseconds = 0;
    while (milliseconds < 60'000 &&
           part(fmt::format("{} --to {}ms", files, milliseconds += 50)).walked().count("^second;") == 0) {
    }
    const Stacks before = part(fmt::format("{} --to {}ms", files, milliseconds));
    const Stacks after = part(fmt::format("{} --from {}ms", files, milliseconds));
    EXPECT_EQ(before.walked().count("^first;"), firsts);
    EXPECT_TRUE(after.never("^first;"));
    EXPECT_LT(before.count("^second;"), after.count("^second;"));
    EXPECT_EQ(before.total() + after.total(), part(files).total());
  }
};

TEST_F(Windows, RecordingIsDividedWhereTheWorkChanges) {
  record("-o out.pb.gz -- sh -c './first 0.4; ./second 0.4'");
  expect_handover("out.pb.gz");
  must("prof report out.pb.gz -o copy.pb.gz");
  expect_handover("copy.pb.gz");
}

TEST_F(Windows, PeriodsThatAreMergedCountFromTheFirst) {
  must("prof record --every 150ms -o 'p-%n.pb.gz' -- sh -c './first 0.4; ./second 0.4'");
  expect_handover("$(ls -r p-*)");
}

TEST_F(Windows, PerfsFilesHaveTimesToo) {
  if (run("perf record -q -e cpu-clock -F 999 -g -- sh -c './first 0.4; ./second 0.4'").status != 0)
    GTEST_SKIP() << "needs perf";
  expect_handover("perf.data");
  must("perf script > script");
  expect_handover("script");
}

TEST_F(Windows, LongSleepIsCutToTheWindow) {
  record("--wall -o out.pb.gz -- sleep 1.5");
  EXPECT_NEAR(part("out.pb.gz --from 0.7 --to 0.9").count(R"(;\[waiting\];)"), 200'000, 1e4 + 1e3 * stolen_ms());
}

TEST_F(Windows, TimeThatAnOrdinaryUserCannotSampleIsWhereItWasSpent) {
  if (kernel_setting("perf_event_paranoid") != 2) GTEST_SKIP() << "needs perf_event_paranoid=2";
  record("-o out.pb.gz -- sh -c 'timeout 1 cat /dev/zero >/dev/null; ./app 1'", ordinary_prof());
  const std::string unsampled = R"(;\[unsampled\];)";
  EXPECT_GT(part("out.pb.gz --to 1.2").count(unsampled), 3 * part("out.pb.gz --from 1.2").count(unsampled));
}

TEST_F(Windows, TimesTakeAtMostFourBytesASample) {
  const int64_t samples = record("-o out.pb.gz -- ./app 2").total();
  write("none.folded", "nothing 0\n");
  must("prof report out.pb.gz none.folded --value samples -o timeless.pb.gz");
  EXPECT_GT(read("out.pb.gz").size(), read("timeless.pb.gz").size());
  EXPECT_LT(read("out.pb.gz").size(), read("timeless.pb.gz").size() + 4 * samples);
}

TEST_F(Windows, DiffAndCheckTakeThemAndNonsenseIsRefused) {
  record("-o out.pb.gz -- sh -c './first 0.4; sleep 1'");
  must("prof check out.pb.gz --to 0.3 --share heavy=50..; prof diff out.pb.gz out.pb.gz --from 0");
  EXPECT_THAT(must("prof report out.pb.gz --from 1h").err, HasSubstr("no sample lies between"));
  expect_refusal("prof report out.pb.gz --from 2 --to 1", 2, "no time between");
  expect_refusal("prof report out.folded --to 1", 1, "out.folded: it has no times");
}

}  // namespace
}  // namespace prof::test
