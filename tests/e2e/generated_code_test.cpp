// JIT files, from a stand-in whose every move is known.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

const std::string kLight = kToMain + "run;generated_light;payload;";
const std::string kHeavy = kToMain + "run;generated_heavy;payload;";
const std::string kUnnamed = kToMain + R"(run;\[unknown mapping\];payload;)";

class GeneratedCode : public RecordingTest {
 protected:
  GeneratedCode() { build("stand_in_jit.c"); }

  static void expect_named(const Stacks& stacks) {
    EXPECT_TRUE(stacks.mostly(kLight + "|" + kHeavy));
    EXPECT_TRUE(stacks.divide(kLight, kHeavy, 0.25));
  }
};

class EachMode : public GeneratedCode, public testing::WithParamInterface<const char*> {};

TEST_P(EachMode, IsNamedAndWalked) {
  expect_named(record(fmt::format("-- ./app {}", GetParam())));
  EXPECT_THAT(messages, Not(HasSubstr("warning")));
  EXPECT_EQ(statistic("unnamed_jit_frames"), 0);
}

INSTANTIATE_TEST_SUITE_P(GeneratedCode, EachMode, testing::Values("map", "late", "reuse", "moved", "forked", "records"),
                         [](const auto& parameter) { return parameter.param; });

TEST_F(GeneratedCode, UnnamedCodeIsOneFrameInAWholeStack) {
  EXPECT_TRUE(record("-- ./app silent").mostly(kUnnamed));
  EXPECT_EQ(statistic("named_jit_frames"), 0);
  EXPECT_THAT(messages, HasSubstr("JIT frames: 0 named"));
}

TEST_F(GeneratedCode, HasLinesAndItsMarkAndItsFileIsLeftAlone) {
  EXPECT_TRUE(record("--lines --annotate -- ./app reuse")
                  .divide(R"(;generated_light \(source.tiny:42\)_\[j\];)", R"(_heavy \(source.tiny:41\))", 0.25));
  must("test -s jit-*.dump");
}

TEST_F(GeneratedCode, IsFoundOnAttach) {
  const Job target = start("exec ./app reuse 400");
  await("test -s jit-*.dump");
  EXPECT_TRUE(record(fmt::format("-p {} -d 0.5", target.pid())).mostly(kHeavy));
}

TEST_F(GeneratedCode, IsFoundInTheTargetsOwnNamespaces) {
  const std::string isolated = fmt::format("unshare {} --pid --fork --mount ", geteuid() == 0 ? "" : "-r");
  if (run(isolated + "true").status != 0) GTEST_SKIP() << "needs PID and mount namespaces";
  expect_named(record("-- " + isolated + "sh -c 'mount -t tmpfs none /tmp && exec ./app map'"));
}

TEST_F(GeneratedCode, ThatIsMappedFromAFileIsStillGenerated) {
  for (const std::string backing : {"memfd", "file", "deleted"}) {
    SCOPED_TRACE(backing);
    expect_named(record(fmt::format("-- env BACKING={} ./app reuse", backing), ordinary_prof()));
    EXPECT_THAT(messages, Not(HasSubstr("cannot read")));
  }
}

TEST_F(GeneratedCode, IsDatedWhateverClockItsHeaderNames) {
  for (const std::string clock : {"FLAGS=1", "STAMPS=cycles", "STAMPS=cycles FLAGS=1", "STAMPS=day FLAGS=1"}) {
    SCOPED_TRACE(clock);
    expect_named(record(fmt::format("-- env BUFFERED=1 {} ./app reuse", clock)));
  }
  expect_named(record("-- env STAMPS=count ./app reuse"));
}

// The records all come at the end, so only their stamps can tell when each was made.
TEST_F(GeneratedCode, IsDatedInATimeNamespace) {
  const std::string isolated = fmt::format("unshare {} --fork --time --monotonic ", geteuid() == 0 ? "" : "-r");
  if (run(isolated + "1 true").status != 0) GTEST_SKIP() << "needs a time namespace";
  for (const std::string shift : {"100000", "-5"})
    expect_named(record("-- " + isolated + shift + " env BUFFERED=1 ./app reuse"));
}

TEST_F(GeneratedCode, ImpostorAtTheMapsPathIsRefusedWithoutBlocking) {
  write("all.map", "0 7fffffffffff impostor\n");
  std::vector<std::pair<std::string, std::string>> cases = {{"mkfifo $m", "not a regular file"},
                                                            {"ln -s $PWD/all.map $m", "not a regular file"},
                                                            {"cp all.map $m; touch -d yesterday $m", "stale"}};
  if (geteuid() == 0) cases.emplace_back("cp all.map $m; chown 12345 $m", "another user");
  for (const auto& [plant, reason] : cases) {
    const Stacks stacks =
        record("-- sh -c 'm=/tmp/perf-$$.map; echo $m > planted; " + plant + "; exec ./app silent 0.2'");
    must("rm $(cat planted)");
    EXPECT_TRUE(stacks.mostly(kUnnamed, 0.9)) << plant;
    EXPECT_THAT(messages, ContainsRegex("warning: /tmp/perf-[0-9]+.map was ignored: [^\n]*" + reason));
  }
}

TEST_F(GeneratedCode, MalformedLinesCostOneWarningAndNothingElse) {
  write("given.map", "nonsense\r\n\n12 zz name\n10 10\n");
  expect_named(record("-- ./app given"));
  EXPECT_THAT(messages, HasSubstr("has 3 malformed lines, the first at line 1"));
}

}  // namespace
}  // namespace prof::test
