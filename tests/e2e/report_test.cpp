// `prof report`, `diff` and `check` on profiles whose figures are known.
#include <fmt/format.h>

#include "core/base/text.h"
#include "tests/e2e/recording_test.h"
#include "tests/support/terminal.h"

namespace prof::test {
namespace {

class Report : public RecordingTest {
 protected:
  Report() {
    write("a.folded", "main;parse;copy 400\nmain;draw;copy 200\nmain;draw 350\n[incomplete];libx.so+0x10 50\n");
  }

  /// With each run of blanks as one.
  std::string shown(const std::string& arguments) const { return must("prof " + arguments + " | tr -s ' '").out; }
};

TEST_F(Report, TreeAndCallers) {
  EXPECT_THAT(shown("report a.folded --tree --min-percent 10"), HasSubstr(R"(
 95.0% 950 0.0% 0 main
 55.0% 550 35.0% 350 ├─ draw
 20.0% 200 20.0% 200 │ copy
 40.0% 400 0.0% 0 └─ parse
 40.0% 400 40.0% 400 copy
(branches under 10%)"));
  EXPECT_THAT(shown("report a.folded --callers '^copy'"),
              HasSubstr(" 60.0% 600 copy\n 40.0% 400 ├─ parse\n 40.0% 400 │ main\n 20.0% 200 └─ draw\n"));
  expect_refusal("prof report a.folded --callers absent", 1, "no function matches");
  expect_refusal("prof report a.folded --focus '('", 2, "not a regular expression");
}

TEST_F(Report, GroupingsSourceLinesAndJson) {
  must("cp $W/shares.c $W/spin.h .; gcc -O2 -g shares.c -o app");
  const Stacks stacks = record("-o prof.pb.gz -- ./app");
  const auto figure = [&](const std::string& arguments, const std::string& expression) {
    return std::stoll(
        must(fmt::format("prof report --json {} | python3 -c 'import json, sys; r = json.load(sys.stdin); print({})'",
                         arguments, expression))
            .out);
  };
  const std::string heavy = R"(sum(row["total"] for row in r["rows"] if row["name"].split()[0] == "heavy"))";
  EXPECT_EQ(figure("", heavy), stacks.count(";heavy;"));
  EXPECT_EQ(figure("--by line", heavy), stacks.count(";heavy;"));
  EXPECT_EQ(figure("--by module --focus '^main$'", R"([row["total"] for row in r["rows"] if row["name"] == "app"][0])"),
            stacks.count(";main;"));
  EXPECT_EQ(figure("--by process", R"(r["rows"][0]["total"])"), stacks.total());
  EXPECT_EQ(figure("--by thread --thread '^app$'", R"(r["total"])"), stacks.walked().total());
  EXPECT_EQ(figure("--pid 1", R"(r["total"])"), 0);
  EXPECT_THAT(shown("report --source '^work$'"),
              ContainsRegex(fmt::format("% {} [0-9]+ [^\n]*HEAVY\\(\\)",
                                        Stacks(shown("report --lines -o -")).count(";work \\(shares.c:17\\);"))));
  must("mkdir moved; mv shares.c moved");
  EXPECT_THAT(shown("report --source '^work$'"), HasSubstr("not found; give --source-dir"));
  EXPECT_THAT(shown("report --source '^work$' --source-dir moved"), HasSubstr("HEAVY()"));
}

TEST_F(Report, FitsATerminalAndHasColourOnlyThere) {
  write("long.folded", "main;" + std::string(300, 'x') + " 1\n");
  Terminal terminal(50);
  const Job job(folder(),
                "export TERM=xterm; NO_COLOR= prof report a.folded; echo first; NO_COLOR=1 prof report long.folded; "
                "echo second; read",
                terminal.path());
  EXPECT_THAT(terminal.read_until("first"), HasSubstr("\x1b[31m60.0%"));
  const std::string plain = terminal.read_until("second");
  EXPECT_THAT(plain, testing::AllOf(HasSubstr("x...x"), Not(HasSubstr("\x1b")), Not(ContainsRegex("[^\r\n]{51}"))));
  EXPECT_THAT(shown("report a.folded long.folded"),
              testing::AllOf(HasSubstr(std::string(300, 'x')), Not(HasSubstr("\x1b"))));
}

TEST_F(Report, ClosedPipeIsAQuietExit) {
  const Outcome outcome =
      run("seq 100000 | sed 's/.*/f& 1/' > big; set -o pipefail; prof report big --top 0 | true; echo $?; prof report "
          "big -o - | true");
  EXPECT_EQ(std::tie(outcome.status, outcome.out, outcome.err), std::tuple(0, "0\n", ""));
}

TEST_F(Report, FilesMergeUnlessTheyMeasureDifferentThings) {
  build("shares.c");
  const int64_t samples = record("-o cpu.pb.gz -- ./app 0.2").total();
  EXPECT_EQ(Stacks(must("prof report cpu.pb.gz - cpu.pb.gz -o - < a.folded").out).total(), 2 * samples + 1000);
  must("prof heap -o heap.pb.gz -- ./app 0; prof record -F 99 -o slow.pb.gz -- ./app 0.2");
  expect_refusal("prof report cpu.pb.gz heap.pb.gz", 1, "cannot merge heap.pb.gz: it measures alloc_space");
  expect_refusal("prof diff cpu.pb.gz heap.pb.gz", 1, "cannot compare");
  expect_refusal("prof diff cpu.pb.gz cpu.pb.gz -o x.foo", 2, "[.]svg, or give");
  EXPECT_THAT(shown("report cpu.pb.gz slow.pb.gz --json"), HasSubstr(R"("value": "cpu")"));
}

TEST_F(Report, GzipBombIsRefused) {
  expect_refusal("head -c 600M /dev/zero | gzip -1 > bomb; prof report bomb", 1, "more than the limit of 512 MiB");
}

TEST_F(Report, DiffMarksWhatIsNewGoneAndNoise) {
  write("b.folded", "main;parse;copy 820\nmain;draw 680\nmain;zip 500\n");
  EXPECT_THAT(
      shown("diff --share a.folded b.folded -o d.folded -o d.svg -o d.pb.gz"),
      testing::AllOf(HasSubstr("by share"),
                     HasSubstr("+25.0% 0.0% 25.0% +25.0% 0 500 new zip\n-19.0% 60.0% 41.0% -19.0% 600 820 less copy\n"),
                     HasSubstr("gone libx.so libx.so+0x10\n"), HasSubstr("~+1.0% 0 0 noise parse\n")));
  EXPECT_THAT(read("d.folded"), HasSubstr("main;draw;copy 400 0\nmain;parse;copy 800 820\n"));
  EXPECT_THAT(read("d.svg"), HasSubstr("<title>copy (20.0% → 0.0%, -20.0%, gone)</title>"));
  EXPECT_THAT(shown("report d.pb.gz -o -"), HasSubstr("main;draw;copy -400\n"));
  EXPECT_THAT(shown("diff --absolute a.folded b.folded"), HasSubstr("+330 350 680 ~+130 slower draw\n"));
  EXPECT_THAT(shown("diff a.folded a.folded"), HasSubstr("nothing has changed"));
}

TEST_F(Report, DiffLeadsWithTheTotalAndBlamesNoFunctionForAnothersGain) {
  write("a.folded", "main;heavy 3000\nmain;light 1000\n");
  write("slow.folded", "main;heavy 4500\nmain;light 1500\n");
  write("fast.folded", "main;heavy 1000\nmain;light 1010\n");
  EXPECT_THAT(shown("diff a.folded slow.folded"),
              ContainsRegex("^slower: the total has changed by .50.0%.* 3,000 4,500 slower heavy\n"));
  EXPECT_THAT(shown("diff a.folded fast.folded"),
              ContainsRegex("^faster: .* faster heavy\n ?~.25.2% [^\n]* 1,000 1,010 noise light\n"));
  EXPECT_THAT(shown("diff a.folded fast.folded --json"), ContainsRegex(R"("verdict": "faster",[^[]*"runs": \[)"));
}

TEST_F(Report, GateTellsARegressionFromNoneAndFromTooFewSamples) {
  must(
      "for run in 1 2 3 4 5; do for side in old:40000 same:40050 slow:44000; do "
      "printf 'main;parse %s\\nmain;draw 40000\\n' $((${side#*:} + 100 * run)) > ${side%:*}$run.folded; done; done");
  const std::string gate = "prof check $(printf -- '--baseline %s ' old?.folded) --max-increase ";
  EXPECT_THAT(must(gate + "3 same?.folded").out, ContainsRegex("^ok   samples of total: .*: no regression\n$"));
  const Outcome slow = run(gate + "3 --max-increase parse=20 --max-increase draw=2% slow?.folded");
  EXPECT_EQ(slow.status, 1);
  EXPECT_THAT(slow.out,
              ContainsRegex("^FAIL samples of total: [^\n]* .5.0% .*\nok   samples of parse.*\nok   samples of draw"));
  EXPECT_THAT(
      must("prof check -q --baseline old1.folded --max-increase 3 same1.folded").out,
      ContainsRegex("^. +samples of total.*too few samples to tell; about [0-9]+ runs a side, with [0-9,]+ samples"));
  EXPECT_THAT(run("prof check --baseline old?.folded --max-increase 3 slow?.folded").out,
              ContainsRegex("^FAIL .*5 and 5 runs"));
  EXPECT_THAT(run("prof check --max-increase 3 --baseline old1.folded slow?.folded").out, HasSubstr("1 and 5 runs"));
  EXPECT_THAT(shown("diff --before old?.folded --after slow1.folded --after slow[2-5].folded"),
              ContainsRegex("^slower: .*5 and 5 runs"));
  EXPECT_THAT(must(gate + "prase=1 same?.folded").err, HasSubstr("nothing matches"));
  expect_refusal("prof check a.folded --max-increase 3", 2, "go together");
}

TEST_F(Report, GateAndDiffSeeALeakThatHasDoubled) {
  write("app.c",
        "void* malloc(unsigned long); int main(int count) { for (int i = 0; i < 5000 * count; ++i) malloc(10000); }");
  must("gcc -w -fno-builtin app.c -o app; prof heap -o new.pb.gz --interval 64K -- ./app twice");
  must("prof heap -o old.pb.gz --interval 64K -- ./app");
  EXPECT_THAT(shown("diff old.pb.gz new.pb.gz"), ContainsRegex("^more: .* more app main\n"));
  EXPECT_EQ(run("prof check new.pb.gz --baseline old.pb.gz --value inuse_space --max-increase 20").status, 1);
}

TEST_F(Report, GateSeesALeakUnderChurnAndWarnsOfARunThatFailed) {
  write("app.c",
        "void* malloc(unsigned long); void free(void*); int main(int count) { for (int i = 0; i < 5000; ++i) { "
        "free(malloc(900000)); malloc(10000 * count); } return count - 1; }");
  must("gcc -w -fno-builtin app.c -o app; prof heap -o old.pb.gz --interval 64K -- ./app");
  run("prof heap -o new.pb.gz --interval 64K -- ./app twice");
  const Outcome outcome = run("prof check new.pb.gz --baseline old.pb.gz --max-increase 20");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, ContainsRegex("^ok   alloc_space.*\nFAIL inuse_space"));
  EXPECT_THAT(outcome.err, HasSubstr("new.pb.gz exited with 1"));
  EXPECT_THAT(must("prof diff old.pb.gz new.pb.gz").out, HasSubstr("with --value inuse_space, more: "));
}

TEST_F(Report, RowsOfAUniformSlowdownAreNoNoiseEvenFromOneRun) {
  must("seq -f 'main;f%g 200' 30 > old.folded; seq -f 'main;f%g 310' 30 > new.folded");
  EXPECT_THAT(shown("diff old.folded new.folded"),
              testing::AllOf(HasSubstr("200 310 slower f1"), Not(HasSubstr("noise f"))));
}

TEST_F(Report, PeopleGetShortNamesProgramsKeepTheLongOnesAndPatternsMatchEither) {
  const std::string compare =
      "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >::compare";
  write("a.folded", "main;zmalloc;malloc 10\nmain;find;std::less<void>::operator();" + compare + " 30\n");
  for (const std::string report :
       {"", "--tree", "--callers '^std::string::compare$'", "--callers basic_string", "--format svg"})
    EXPECT_THAT(shown("report a.folded " + report),
                testing::AllOf(HasSubstr("std::string::compare"), Not(HasSubstr("cxx11"))))
        << report;
  for (const std::string report :
       {"-o -", "--json", "--focus '^std::string::compare$' -o -", "--focus 'find;std::less::' -o -"}) {
    EXPECT_THAT(shown("report a.folded " + report), HasSubstr(compare)) << report;
    EXPECT_THAT(shown("report a.folded --short-names " + report), HasSubstr("std::string::compare")) << report;
  }
  EXPECT_EQ(shown("report a.folded --hide-stdlib --hide '^zmalloc$' -o - | sort"), "main;find 30\nmain;malloc 10\n");
  EXPECT_THAT(must("prof report a.folded --hide zmaloc").err, HasSubstr("--hide 'zmaloc' matches nothing"));
}

TEST_F(Report, HiddenStandardLibraryLeavesTheUsersOwnInlinedCodeAndTheSummaryNamesIt) {
  write("app.cpp",
        "#include <algorithm>\n#include <cstring>\n#include <vector>\n"
        "[[gnu::noinline]] void order(std::vector<long>& all) { std::sort(all.begin(), all.end()); }\n"
        "int main() { std::vector<long> all(3e6); unsigned long seed = 1; for (long& each : all) each = seed = seed * "
        "6364136223846793005 + 1;"
        "order(all); return all[0] == 1; }");
  must("g++ -O2 -g app.cpp -o app");
  record("-o out.pb.gz -- ./app");
  EXPECT_THAT(messages, ContainsRegex("lost\n +[0-9.]+%  (std|__gnu_cxx)::[^ ]*  in app, from order\n"));
  const Stacks own(must("prof report out.pb.gz --hide-stdlib -o -").out);
  EXPECT_TRUE(own.often(";main;order;$", 0.7));
  EXPECT_TRUE(own.never("std::|__gnu_cxx"));
}

TEST_F(Report, PatternThatMatchesNothingIsRemarkedOnAndChangesNoStatus) {
  EXPECT_THAT(must("prof check -q a.folded --share 'prase=..35'").err, HasSubstr("prase holds only because nothing"));
  EXPECT_THAT(must("prof check -q a.folded --ignore prase --min-whole 90").err, HasSubstr("'prase' matches nothing"));
  EXPECT_EQ(must("prof check -q a.folded --ignore draw --share 'parse=..95'").err, "");
  write("b.folded", "main;parse 800\nmain;zip 500\n");
  const Outcome without_new = must("prof diff a.folded b.folded --ignore zip");
  EXPECT_EQ(without_new.err, "");
  EXPECT_THAT(without_new.out, testing::Not(HasSubstr("zip")));
  EXPECT_THAT(must("prof diff a.folded b.folded --ignore zap").err, HasSubstr("'zap' matches nothing"));
}

TEST_F(Report, CheckTellsWalkingFromNaming) {
  const Outcome outcome =
      run("prof check a.folded --share 'draw=50..60' --share 'draw;copy=..10%' --min-whole 95 --min-named 99");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, R"(ok   share of draw: 55.00%, expected 50% to 60%
FAIL share of draw;copy: 20.00%, expected 0% to 10%
ok   whole stacks: 95.00%, expected at least 95%
FAIL named frames: 98.04%, expected at least 99%; most are unnamed in libx.so
)");
  EXPECT_EQ(run("prof check a.folded --min-whole 95 --share 'x=0..'").status, 0);
  EXPECT_EQ(run("prof check a.folded --focus nothing --share 'x=..5'").status, 1);
  expect_refusal("prof check a.folded", 2, "nothing to check");
  expect_refusal("prof check a.folded --share 'x=9..1'", 2, "can never hold");
}

}  // namespace
}  // namespace prof::test
