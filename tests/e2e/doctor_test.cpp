// `prof doctor` tells what is really so.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Doctor = RecordingTest;

TEST_F(Doctor, FindsWhatTheMachineRefusesAndChangesNothing) {
  EXPECT_THAT(must("prof doctor").out,
              testing::AllOf(HasSubstr("ok   perf_event"), ContainsRegex("(ok  |note) ptrace")));
  EXPECT_EQ(must("ls -A").out, "");
  build("refuse_perf.c");
  EXPECT_THAT(must("./app prof doctor").out,
              ContainsRegex("note perf_event: [^\n]*seccomp[^\n]*\n     fix: [^\n]*PERFMON"));
}

// All the profilers of one user share an allowance of locked memory, so this takes a user that nothing else runs as.
TEST_F(Doctor, FindsThatLockedMemoryIsShort) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be a user of its own";
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  const std::string as_stranger = fmt::format("setpriv --reuid={0} --regid={0} --clear-groups", 1'000'000 + getpid());
  EXPECT_THAT(must("cp $(command -v prof) .; ulimit -l 64; " + as_stranger + " ./prof doctor").out,
              ContainsRegex("note locked memory[^\n]*\n     fix: run `ulimit -l"));
}

TEST_F(Doctor, AsksOnlyForWhatTheUserCanRebuildAndHasNot) {
  build("shares.c", "-s");
  must("cp app node; gcc $W/shares.c -o plain");
  EXPECT_THAT(must("prof doctor app | grep -A1 app:").out, HasSubstr("rebuild it with -g and do not strip it"));
  EXPECT_THAT(must("prof doctor plain | grep -A1 plain:").out, HasSubstr("rebuild it with -g, or"));
  EXPECT_THAT(must("prof doctor ./node | grep -A1 node:").out, HasSubstr("fix: if its makers publish"));
}

TEST_F(Doctor, LooksAtProgramsAndProcesses) {
  build("shares.c", "-g");
  must("strip app -o bare; gcc -static $W/shares.c -o alone; mkdir debug; cp app debug");
  EXPECT_THAT(must("prof doctor app bare alone").out,
              testing::AllOf(HasSubstr("ok   app: CFI, all symbols, source lines\n"),
                             HasSubstr("note bare: CFI, only exported symbols, no source lines\n"),
                             HasSubstr("ok   allocator: it is linked in")));
  EXPECT_THAT(must("prof doctor --debug-dir debug bare").out, HasSubstr("ok   bare"));
  const Job node = start("exec node -e 'require(\"fs\").writeFileSync(\"ready\", \"\"); setInterval(() => 0, 1000)'");
  await("test -e ready");
  EXPECT_THAT(must(fmt::format("prof doctor -p {}", node.pid())).out,
              ContainsRegex("libc.so.6: CFI.*ok   node: V8 [0-9.]+ is read from outside"));
  must("gcc -DREFUSED=__NR_process_vm_readv $W/refuse_perf.c -o refuse_reads");
  EXPECT_THAT(run(fmt::format("./refuse_reads prof doctor -p {}", node.pid())).out,
              ContainsRegex("note node: it cannot be read from outside, since prof is not allowed[^\n]*\n     fix: "
                            "start it with NODE_OPTIONS="));
}

}  // namespace
}  // namespace prof::test
