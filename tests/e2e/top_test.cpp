// `prof top` on a terminal.
#include <fmt/format.h>

#include "core/process/procfs.h"
#include "tests/e2e/recording_test.h"
#include "tests/support/terminal.h"

namespace prof::test {
namespace {

constexpr std::string_view kLeavesScreen = "\x1b[?25h\x1b[?1049l";

class Top : public RecordingTest {
 protected:
  Top() { build("shares.c"); }

  Terminal terminal;
};

TEST_F(Top, SortsPausesSavesAndQuits) {
  const Job target = start("exec ./app 600");
  Job top(folder(), fmt::format("exec prof top -p {}", target.pid()), terminal.path());
  terminal.read_until("heavy");
  EXPECT_FALSE(terminal.is_cooked());
  terminal.type("s");
  terminal.read_until("s sort by self");
  const std::string by_total = terminal.read_until("heavy");
  EXPECT_THAT(by_total, HasSubstr("work"));
  terminal.type("p");
  terminal.read_until("paused");
  terminal.type("w");
  terminal.read_until("saved");
  terminal.type("q");
  terminal.read_until(kLeavesScreen);
  EXPECT_EQ(top.wait().status, 0);
  EXPECT_TRUE(terminal.is_cooked());
  EXPECT_TRUE(target.is_running());
  expect_shares(Stacks(must("prof report -o -").out));
}

TEST_F(Top, SearchesSelectsScrollsAndShowsCallers) {
  const Job target = start("exec ./app 600");
  Job top(folder(), fmt::format("stty rows 8; exec prof top -p {}", target.pid()), terminal.path());
  terminal.read_until("heavy");
  terminal.type("p\x1b[B");
  terminal.read_until("row 2 of");
  EXPECT_THAT(terminal.read_until("light"), ContainsRegex("heavy.*\x1b\\[7m[^\n]*light"));
  terminal.type("jjjj");
  terminal.read_until("row 6 of");
  EXPECT_THAT(terminal.read_until("\x1b[7m"), Not(HasSubstr("heavy")));
  terminal.type("/HEAq\x7f\r");
  terminal.read_until("row 1 of 1 with /HEA;");
  terminal.type("\r");
  terminal.read_until("in the callers of heavy");
  EXPECT_THAT(terminal.read_until("main"), ContainsRegex("heavy.*work"));
  terminal.type("\x1b[D");
  terminal.read_until("Enter callers");
  terminal.type("q");
  terminal.read_until(kLeavesScreen);
  EXPECT_EQ(top.wait().status, 0);
}

TEST_F(Top, TerminalIsRestoredOnEveryWayOut) {
  const Job target = start("exec ./app 600");
  for (const int number : {SIGINT, SIGTERM, SIGTSTP, SIGABRT}) {
    // The shell stays, since the end of a session's leader would reset the terminal by itself.
    const Job shell(folder(),
                    fmt::format("ulimit -c 0; sh -c 'echo $$ > pid; exec prof top -p {}'; sleep 600", target.pid()),
                    terminal.path());
    terminal.read_until("sampling");
    must(fmt::format("kill -{} $(cat pid)", number));
    terminal.read_until(kLeavesScreen);
    EXPECT_TRUE(terminal.is_cooked()) << number;
    if (number != SIGTSTP) continue;
    await("grep -q 'State:.T' /proc/$(cat pid)/status");
    must("kill -CONT $(cat pid)");
    terminal.read_until("heavy");
    terminal.type("q");
    terminal.read_until(kLeavesScreen);
  }
}

TEST_F(Top, CommandsOutputComesAfterTheViewAndItsStatusIsKept) {
  Job top(folder(), "exec prof top -- sh -c 'echo early; ./app 1.5; exit 7'", terminal.path());
  EXPECT_THAT(terminal.read_until(kLeavesScreen), testing::AllOf(HasSubstr("heavy"), Not(HasSubstr("early\r"))));
  terminal.read_until("early\r");
  EXPECT_EQ(top.wait().status, 7);
  EXPECT_FALSE(has("prof.pb.gz"));
}

TEST_F(Top, EndOfTheTargetIsToldAndTheLastTableStays) {
  const Job target = start("exec ./app 600");
  Job top(folder(), fmt::format("exec prof top -p {}", target.pid()), terminal.path());
  terminal.read_until("heavy");
  must(fmt::format("kill -9 {}", target.pid()));
  terminal.read_until(kLeavesScreen);
  terminal.read_until(fmt::format("process {} has exited", target.pid()));
  EXPECT_THAT(terminal.read_until("heavy"), Not(HasSubstr("q quit")));
  EXPECT_EQ(top.wait().status, 0);
}

TEST_F(Top, ShowsTheTimeThatAnOrdinaryUserCannotSample) {
  if (kernel_setting("perf_event_paranoid") != 2) GTEST_SKIP() << "needs perf_event_paranoid=2";
  const std::string out = must(ordinary_prof() + " top -- timeout 2.5 sh -c 'cat /dev/zero >/dev/null' || true").out;
  // The first table is that of a second; the last, that of the whole recording.
  EXPECT_THAT(out.substr(0, out.find("\n\n", out.find("function\n"))), ContainsRegex(R"(function.*\[unsampled\])"));
}

TEST_F(Top, TableThatIsDueAtTheEndIsPrinted) {
  EXPECT_THAT(must("prof top -d 1s -- ./app 1.2").out, HasSubstr(" heavy\n"));
}

TEST_F(Top, WithoutATerminalItPrintsPlainTables) {
  EXPECT_THAT(must("prof top -- ./app 1.5").out,
              testing::AllOf(ContainsRegex("function\n[^\n]* heavy\n"), Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace prof::test
