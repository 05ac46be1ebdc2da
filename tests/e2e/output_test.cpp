// The files that prof writes, and reading them back.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Output = RecordingTest;

TEST_F(Output, StoredProfileGivesTheSameStacksWithoutTheBinary) {
  must("g++ -O2 -g $W/inlined_shares.cpp -o app");
  const std::string options = "--lines --threads --annotate --full-names ";
  record(options + "-o out.pb.gz -- ./app");
  must("rm app");
  EXPECT_EQ(must("prof report -o - " + options + "- < out.pb.gz").out, read("out.folded"));
  EXPECT_EQ(must("prof report out.pb.gz -o copy.pprof; prof report copy.pprof --format folded " + options).out,
            read("out.folded"));
}

TEST_F(Output, DefaultFileKeepsThePreviousOne) {
  must("prof record -- echo first; prof record -- echo second");
  EXPECT_THAT(must("prof report").out, HasSubstr("echo second"));
  EXPECT_THAT(must("prof report prof.pb.gz.old").out, HasSubstr("echo first"));
}

TEST_F(Output, LinkIsFollowedAndModeIsKept) {
  must("touch real.folded; chmod 600 real.folded; ln -s real.folded link.folded; prof record -o link.folded -- true");
  EXPECT_EQ(must("readlink link.folded; stat -c %a real.folded").out, "real.folded\n600\n");
}

TEST_F(Output, ReportShowsSelfAndTotal) {
  build("shares.c");
  const Stacks stacks = record("-o out.pb.gz -- ./app");
  const std::string table = must("prof report --top 0 out.pb.gz").out;
  EXPECT_THAT(table, ContainsRegex(fmt::format("function\n *[0-9.]+% +{} +[0-9.]+% +{}  app +heavy\n",
                                               stacks.count(";heavy;$"), stacks.count(";heavy;"))));
  EXPECT_THAT(table, ContainsRegex(fmt::format("% +{}  app +main\n", stacks.count(";main;"))));
}

TEST_F(Output, StatsAgreeWithTheStacks) {
  build("smashed_stack.c");
  const Stacks stacks = record("-- ./app 12345");
  EXPECT_EQ(statistic("samples"), stacks.walked().total());
  EXPECT_EQ(statistic("incomplete"), stacks.count(kIncomplete));
  EXPECT_GT(statistic("incomplete"), 0);
  EXPECT_EQ(statistic("format_version"), 2);
  EXPECT_EQ(statistic("exit_status"), 0);
}

TEST_F(Output, GoToolPprofReadsTheSameTotals) {
  build("shares.c");
  const Stacks stacks = record("-o out.pb.gz -- ./app");
  const std::string top = must("go tool pprof -top -nodefraction=0 -sample_index=samples out.pb.gz").out;
  EXPECT_THAT(top, HasSubstr(fmt::format("of {} total", stacks.total())));
  EXPECT_THAT(top, ContainsRegex(fmt::format("\n +{} [^\n]* {} +[0-9.]+%  heavy\n", stacks.count(";heavy;$"),
                                             stacks.count(";heavy;"))));
}

TEST_F(Output, MergesByEitherToolKeepAllTheTimeAndEachSamplesLabels) {
  build("shares.c");
  const int64_t first = record("--label host=alpha --label job=x -o a.pb.gz -- ./app 0.2").total();
  const double first_cpu = statistic("cpu_seconds");
  const int64_t second = record("--label host=beta --label job=x -o b.pb.gz -- ./app 0.4").total();
  const double second_cpu = statistic("cpu_seconds");
  must("go tool pprof -proto a.pb.gz b.pb.gz > theirs; go tool pprof -proto a.pb.gz a.pb.gz > twice");
  must("prof report a.pb.gz b.pb.gz -o ours.pb.gz; prof report theirs -o again.pb.gz");
  const auto cpu_of = [&](const std::string& file) {
    return std::stod(must("prof report " + file + " | grep 's of CPU in'").out);
  };
  EXPECT_NEAR(cpu_of("twice"), 2 * first_cpu, 0.02);
  for (const std::string file : {"ours.pb.gz", "again.pb.gz"}) {
    EXPECT_NEAR(cpu_of(file), first_cpu + second_cpu, 0.02) << file;
    for (const auto& [label, count] :
         {std::pair("host=alpha", first), {"host=beta", second}, {"job=x", first + second}}) {
      EXPECT_THAT(
          must(fmt::format("go tool pprof -top -nodefraction=0 -sample_index=samples -tagfocus={} {}", label, file))
              .out,
          HasSubstr(fmt::format("accounting for {},", count)))
          << file << ' ' << label;
    }
  }
}

TEST_F(Output, HostileProcessNameStaysText) {
  build("shares.c");
  must(R"(mv app $'a;\n\e[2J\xff 12')");
  EXPECT_TRUE(record("-o out.pb.gz -- ./a*12 0.2").mostly(R"(^a:\\x0a\\x1b\[2J\\xff 12;_start;)"));
  EXPECT_THAT(messages + must("prof report out.pb.gz").out + read("stats.json"), Not(ContainsRegex("\x1b|\xff")));
}

TEST_F(Output, FixtureOfEachFormatOpensWhole) {
  must("cp $SOURCE/tests/fixtures/format-* .");
  for (const std::string name : {"format-1", "format-2"})
    EXPECT_EQ(must("prof report " + name + ".pb.gz --lines --threads --annotate -o -").out, read(name + ".folded"));
  EXPECT_EQ(must("prof report format-2.pb.gz --from 0.2 --to 0.5 -o -").out, read("format-2.window.folded"));
  EXPECT_EQ(must("prof report format-2-waits.pb.gz --during slow --wakers --threads -o -").out,
            read("format-2-waits.wakers.folded"));
  expect_refusal("prof report format-2.pb.gz format-1.pb.gz --from 1s", 1, "format-1.pb.gz: it has no times");
}

TEST_F(Output, GoToolPprofGetsTheProgramFirstAndTheLineOnWhichAFunctionStarts) {
  build("shares.c", "-g");
  record("-o out.pb.gz -- sh -c 'ls; ./app 0.3'");
  const std::string raw = must("go tool pprof -raw out.pb.gz").out;
  EXPECT_THAT(raw, ContainsRegex("Mappings\n1: [^ ]* [^ ]*/app "));
  const int line = std::stoi(must("grep -n 'void work(' $W/shares.c").out);
  EXPECT_THAT(raw, ContainsRegex(fmt::format(" work [^ ]*shares.c:[0-9:]+ s={}[(\n]", line)));
}

}  // namespace
}  // namespace prof::test
