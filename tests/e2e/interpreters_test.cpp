// Python's, Ruby's and PHP's own frames, among the native ones.
#include "tests/e2e/runtime_test.h"

namespace prof::test {
namespace {

struct Interpreter {
  const char* name;
  const char* program;
  const char* extension;
};

const std::string kMixedTurns = "light.*;[^;]*heavy|heavy.*;[^;]*light";

class InterpreterTest : public RuntimeTest {
 protected:
  /// What each `turns` workload must show, once its runtime's frames are hidden.
  void expect_turns() const {
    const Stacks own = Stacks(must("prof report out.pb.gz --hide-runtime -o -").out).matching("light|heavy");
    EXPECT_TRUE(own.never(kMixedTurns));
    const Stacks light = own.matching("light_leaf;");
    const Stacks heavy = own.matching("heavy_leaf;");
    EXPECT_TRUE(light.mostly("driver;([^;]*;){0,2}(Work[.#:]+)?light;(Object#)?light_leaf;", 0.9));
    EXPECT_TRUE(heavy.mostly("driver;([^;]*;){0,2}(Work[.#:]+)?heavy;([^;]*;){0,4}(Object#)?heavy_leaf;", 0.9));
  }

  /// That which the workload has written to the file "share". It leaves out its clock's cost. A stop stands for
  /// `weight` samples.
  void expect_share(const Stacks& stacks, double weight = 1) const {
    const double total = stacks.count("driver;");
    EXPECT_NEAR(stacks.count("light;") / total, std::stod(read("share")),
                0.03 + 2.5 * std::sqrt(weight / total) + stolen_ms() / 1e3);
  }
};

class EachInterpreter : public InterpreterTest, public testing::WithParamInterface<Interpreter> {
 protected:
  void SetUp() override { require(GetParam().program); }

  static std::string command(const char* workload) {
    return fmt::format("{} $W/{}.{}", GetParam().program, workload, GetParam().extension);
  }
};

TEST_P(EachInterpreter, CallersThatTakeTurnsAreNeverMixedAndCComesBetween) {
  const Stacks stacks =
      record(fmt::format("-F {} -o out.pb.gz -- {} {} > share", has_bpf() && !is_aarch64() ? 3999 : 499,
                         command("turns"), is_aarch64() ? 2 : 1));
  expect_share(stacks, has_bpf() ? 1 : 2);
  expect_turns();
  EXPECT_TRUE(stacks.matching("heavy_leaf;")
                  .often("^[^;]*;_start;.*heavy;.*;(_PyEval_EvalFrameDefault|execute_ex|rb_yield);.*heavy_leaf;", 0.9));
  EXPECT_THAT(messages, ContainsRegex("lost(\n +[0-9.]+%  [^ ]*(heavy|light)_leaf  in .jit.){2}"));
}

TEST_P(EachInterpreter, DumpIsItsOwnTracebackLineForLine) {
  const Job target = start("exec " + command("parked"));
  const size_t threads = std::map<std::string, size_t>{{"py", 4}, {"rb", 2}, {"php", 1}}.at(GetParam().extension);
  await(fmt::format("test $(ls *.stack | wc -l) = {} && ! grep -q ') R ' /proc/{}/task/*/stat", threads, target.pid()));
  write("dump.sed", R"sed(s/^thread .*/@/p
    s/^  #[0-9]* *\(.*\)  at \(.*\/\)\?\([^/]*:[0-9]*\)  in .jit.$/\1 \3/; T
    s/^\(block in \)\?[^ {]*[.#:]\([^.#: ]\+ [^ ]*\)$/\1\2/; s/^[^ ]*{closure[^ ]*/{closure}/; p)sed");
  const std::string sorted = " | tr '\\n@' '|\\n' | sed 's/^|//' | grep . | LC_ALL=C sort";
  const std::string dump = must(fmt::format("prof dump -p {} | tee dump", target.pid())).out;
  const std::string its_own =
      must("for file in *.stack; do echo @; sed 's/^{closure[^ ]*/{closure}/' $file; done" + sorted).out;
  EXPECT_EQ(must("sed -nf dump.sed dump" + sorted).out, its_own);
  EXPECT_THAT(dump, Not(HasSubstr("[incomplete]")));
  if (GetParam().name != std::string("Ruby32")) {
    EXPECT_THAT(dump, ContainsRegex("Till(\\.|#|::)größe  at "));
  }
  if (threads == 1) {
    EXPECT_THAT(dump, HasSubstr("{yield from}"));
  }
  if (threads != 4) return;
  EXPECT_THAT(dump, HasSubstr("Shop.Till.größe.<locals>.each  at "));
  EXPECT_THAT(dump, HasSubstr("\"a sorter with a long name\""));
}

const std::array<Interpreter, 15> kInterpreters{{{"Python", "/usr/bin/python3", "py"},
                                                 {"Ruby", "/usr/bin/ruby", "rb"},
                                                 {"Php", "/usr/bin/php", "php"},
                                                 {"Python39", "$PROF_RUNTIMES/python39/bin/python3", "py"},
                                                 {"Python310", "$PROF_RUNTIMES/python310/bin/python3", "py"},
                                                 {"Python312", "$PROF_RUNTIMES/python312/bin/python3", "py"},
                                                 {"Python313", "$PROF_RUNTIMES/python/bin/python3", "py"},
                                                 {"Python314", "$PROF_RUNTIMES/python314/bin/python3", "py"},
                                                 {"Ruby32", "$PROF_RUNTIMES/ruby32/bin/ruby", "rb"},
                                                 {"Ruby33", "$PROF_RUNTIMES/ruby33/bin/ruby", "rb"},
                                                 {"Ruby34", "$PROF_RUNTIMES/ruby34/bin/ruby", "rb"},
                                                 {"Ruby40", "$PROF_RUNTIMES/ruby40/bin/ruby", "rb"},
                                                 {"Php74", "$PROF_RUNTIMES/php74/bin/php", "php"},
                                                 {"Php81", "$PROF_RUNTIMES/php81/bin/php", "php"},
                                                 {"Php85", "$PROF_RUNTIMES/php85/bin/php", "php"}}};

INSTANTIATE_TEST_SUITE_P(, EachInterpreter, testing::ValuesIn(kInterpreters),
                         [](const auto& parameter) { return parameter.param.name; });

/// The machine's own, which any user can run.
class SystemInterpreter : public EachInterpreter {};

TEST_P(SystemInterpreter, OrdinaryUserHasTheRunningThreadStopped) {
  const std::string script = fmt::format("turns.{}", GetParam().extension);
  must("cp $W/" + script + " .");
  const Stacks stacks =
      record(fmt::format("-o out.pb.gz -- {} {} 2 > share", GetParam().program, script), ordinary_prof());
  expect_turns();
  expect_share(stacks, 7);
  EXPECT_NEAR(stacks.total(), 999 * statistic("cpu_seconds"), 30 + stolen_ms());
  EXPECT_THAT(messages, HasSubstr(is_perf_event_for_all() ? "threads were stopped" : "stopped with ptrace"));
}

TEST_P(SystemInterpreter, IsAttachedToInAContainer) {
  if (geteuid() != 0 || run("unshare -pfm --mount-proc true").status != 0) GTEST_SKIP() << "it takes namespaces";
  const Job container = start("exec unshare -pfm --kill-child --mount-proc " + command("turns") + " 600");
  await(fmt::format("pgrep -P {} > pid && test $(ps -o times= $(cat pid)) -ge 1", container.pid()));
  for (const char* sampler : {"auto", "ptrace"}) {
    record(fmt::format("--sampler {} -F 499 -o out.pb.gz -p $(cat pid) -d 2", sampler));
    expect_turns();
  }
  EXPECT_THAT(must("prof doctor -p $(cat pid)").out, ContainsRegex("ok +[a-z]+: (CPython|Ruby|PHP) [0-9.]+ is read"));
}

INSTANTIATE_TEST_SUITE_P(, SystemInterpreter, testing::ValuesIn(kInterpreters.begin(), kInterpreters.begin() + 3),
                         [](const auto& parameter) { return parameter.param.name; });

using Yjit = InterpreterTest;

TEST_F(Yjit, ItsCodeIsWalkedAndGivesWayToRubysFrames) {
  const std::string ruby = "$PROF_RUNTIMES/ruby40/bin/ruby";
  if (!has_program(ruby)) return skip_for_want_of(ruby);
  const Stacks stacks = record("-F 1999 -o out.pb.gz -- " + ruby + " --yjit $W/turns.rb 1");
  expect_turns();
  EXPECT_TRUE(stacks.matching("_leaf;").often("^ruby;_start;[^[]*_leaf;", 0.97));
}

using Ruby = InterpreterTest;

TEST_F(Ruby, FiberDoesNotSpoilLaterStacks) {
  write("fiber.rb",
        "def spin(n) i = 0; i += 1 while i < n end\nFiber.new { spin 8_000_000 }.resume\nspin 30_000_000\n");
  EXPECT_TRUE(record("-- ruby fiber.rb").matching(";Object#spin;").often("^ruby;[^[]", 0.99));
}

TEST_F(Ruby, TwoVersionsAreToldApartWhereNoAddressIsRandom) {
  if (!has_program("$PROF_RUNTIMES/ruby34/bin/ruby")) return skip_for_want_of("ruby34");
  write("spin.rb", "def spin(n) i = 0; i += 1 while i < n end\nspin 40_000_000\n");
  EXPECT_TRUE(
      record(
          "-- setarch -R sh -c 'for v in 33 34; do $PROF_RUNTIMES/ruby$v/bin/ruby --disable-gems spin.rb & done; wait'")
          .often(";Object#spin;", 0.8));
}

class CPython : public InterpreterTest {
 protected:
  void SetUp() override { require("/usr/bin/python3"); }

  /// With its runtime's frames hidden.
  Stacks own(const std::string& options = "") const {
    return Stacks(must("prof report out.pb.gz --hide-runtime -o - " + options).out);
  }
};

TEST_F(CPython, LinesAreThoseThatRunAndTopShowsItsFunctions) {
  record("-o out.pb.gz -- /usr/bin/python3 $W/turns.py 1");
  EXPECT_TRUE(own("--lines")
                  .matching(";light_leaf ")
                  .often(R"(;Work.light \(turns.py:23\);light_leaf \(turns.py:1[01]\);)", 0.9));
  EXPECT_THAT(must("prof report out.pb.gz --source '^light_leaf$'").out,
              ContainsRegex("[1-9][0-9.]*% .* 11 .*state \\* 75"));
  EXPECT_THAT(must("prof top -d 1.5 -- /usr/bin/python3 $W/turns.py 1.5").out,
              ContainsRegex("function\n[^\n]*_leaf\n[^\n]*_leaf\n"));
}

TEST_F(CPython, ExceptionThatIsThrownThroughAwaitsKeepsItsCallers) {
  write("thrown.py", R"(import asyncio, time
def cleanup():
    end = time.thread_time() + 0.4
    while time.thread_time() < end: sum(range(999))
async def leaf():
    try: await asyncio.sleep(10)
    except asyncio.CancelledError: cleanup()
async def middle(): await leaf()
async def top(): await middle()
async def main():
    task = asyncio.create_task(top()); await asyncio.sleep(0); task.cancel(); await task
asyncio.run(main()))");
  for (const std::string python : {"/usr/bin/python3", "$PROF_RUNTIMES/python39/bin/python",
                                   "$PROF_RUNTIMES/python310/bin/python", "$PROF_RUNTIMES/python314/bin/python"}) {
    if (!has_program(python)) continue;
    const std::string callers =
        python.find("39") != std::string::npos ? kIncomplete + ".*" : ";<module>;run;.*_run;(.*;)?top;(.*;)?";
    EXPECT_TRUE(record("--hide-runtime -- " + python + " thrown.py")
                    .matching(";cleanup;")
                    .often(callers + "middle;(.*;)?leaf;cleanup;", 0.99))
        << python;
  }
}

TEST_F(CPython, ThreadKeepsItsFramesOnceTheFirstHasExited) {
  write("heir.py", R"(import ctypes, os, threading, time
def work():
    while time.thread_time() < 1.2: sum(range(999))
    os._exit(0)
threading.Thread(target=work).start(); time.sleep(0.1); ctypes.CDLL(None).pthread_exit(0))");
  EXPECT_TRUE(record("-- /usr/bin/python3 heir.py").often(";work;", 0.8));
}

TEST_F(CPython, BurstsOfWorkAreNotChargedToTheSleepsBetweenThem) {
  write("bursts.py", R"(import threading, time
def work():
    for _ in range(30000): pass
def serve():
    for _ in range(30): work(); time.sleep(0.03)
for _ in range(30): threading.Thread(target=serve).start())");
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event";
  const Stacks stacks = record("-- /usr/bin/python3 bursts.py", ordinary_prof()).matching(";serve;");
  EXPECT_TRUE(stacks.often(";serve;work;", 0.85));
}

TEST_F(CPython, WorkerOfMultiprocessingHasItsFrames) {
  record("-o out.pb.gz -- /usr/bin/python3 $W/turns.py 1 fork");
  expect_turns();
  EXPECT_TRUE(own().matching(";driver;").often(";<module>;BaseProcess.start;.*;BaseProcess.run;driver;", 0.99));
}

TEST_F(CPython, WaitsAreAtTheirFramesWithNoStop) {
  for (const std::string& prof : {std::string("prof"), ordinary_prof()}) {
    if (prof != "prof" && !is_perf_event_for_all()) continue;
    must("rm -f *.stack out.* stats.json; cp $W/parked.py .");
    const Job target = start("exec " + as_ordinary_user() + " /usr/bin/python3 parked.py");
    await("test $(ls *.stack | wc -l) = 4");
    record(fmt::format("--wall --no-stop -o out.pb.gz -p {} -d 0.5", target.pid()), prof);
    EXPECT_TRUE(own().divide(";outer;inner;park;.*waiting", ";far;park;.*waiting", 0.5));
    EXPECT_TRUE(own("--thread 'a sorter with a long name'").often(";compare;park;", 0.9));
  }
}

TEST_F(CPython, AllocationsAreAtTheirFrames) {
  write("holds.py", R"(import time
def hold(): return [bytearray(1 << 20) for _ in range(64)]
def churn():
    for _ in range(128): bytearray(1 << 20)
def both():
    held = hold()
    churn()
    time.sleep(0.5)
both())");
  must("prof heap --interval 1K -o out.pb.gz -- /usr/bin/python3 holds.py");
  const Stacks bytes = own("--value alloc_space");
  EXPECT_NEAR(bytes.count(";<module>;both;hold;"), 64 << 20, 1 << 20);
  EXPECT_NEAR(bytes.count(";<module>;both;churn;"), 128 << 20, 1 << 20);
}

TEST_F(CPython, CodeThatIsFreedNeverLendsItsNameToTheNext) {
  write("churn.py", R"(import time
def run(side):
    space = {}
    exec(f"def {side}_leaf():\n for _ in range(9000): pass", space)
    space.pop(f"{side}_leaf")()
def north(): run("north")
def south(): run("south")
while time.process_time() < 1: north(); south())");
  const Stacks stacks = record("-F 2999 -- /usr/bin/python3 churn.py");
  EXPECT_TRUE(stacks.never(";north;.*south|;south;.*north"));
  EXPECT_GT(stacks.count(";(north|south);run;"), 100);
}

TEST_F(CPython, StackOfMoreFramesThanACaptureHoldsIsIncomplete) {
  write("deep.py", R"(import sys, time
sys.setrecursionlimit(5000)
def spin():
    while time.process_time() < 2: sum(range(999))
def sink(depth): sink(depth - 1) if depth else spin()
sink(1500))");
  EXPECT_TRUE(
      record("-F 199 -- /usr/bin/python3 deep.py").matching(";spin;").often(kIncomplete + "[^<]*;sink;spin;", 1));
}

TEST_F(CPython, IsFoundInAProgramOfAnyName) {
  must("cp /usr/bin/python3 server");
  record("-o out.pb.gz -- ./server $W/turns.py 1");
  expect_turns();
}

TEST_F(CPython, WithNoStopAnOrdinaryUserIsToldWhatIsMissing) {
  if (!is_perf_event_for_all()) GTEST_SKIP() << "needs perf_event_paranoid=2";
  must("cp $W/turns.py .");
  EXPECT_TRUE(record("--no-stop -- /usr/bin/python3 turns.py 0.5", ordinary_prof()).never(";driver;"));
  EXPECT_THAT(messages, HasSubstr("leave out --no-stop"));
  EXPECT_THAT(messages, Not(HasSubstr("were stopped")));
  expect_refusal("prof record --no-stop --sampler ptrace -- true", 125, "--no-stop");
}

TEST_F(CPython, ItsTrampolinesDoNotRepeatItsFrames) {
  const std::string python = "$PROF_RUNTIMES/python/bin/python3";
  if (!has_program(python)) return skip_for_want_of(python);
  EXPECT_TRUE(record("--jit=python -o out.pb.gz -- " + python + " $W/turns.py 1").never(";driver;(.*;)?driver;"));
  expect_turns();
}

TEST_F(CPython, FreeThreadedBuildIsRefusedAndHasNativeStacks) {
  const std::string python = "$PROF_RUNTIMES/python314t/bin/python3";
  if (!has_program(python)) return skip_for_want_of(python);
  const Stacks stacks = record("-- " + python + " $W/turns.py 0.5");
  EXPECT_TRUE(stacks.never(";driver;"));
  EXPECT_TRUE(stacks.often("^python3;_start;.*;_PyEval_EvalFrameDefault;", 0.8));
  EXPECT_THAT(messages, HasSubstr("free-threaded build"));
}

}  // namespace
}  // namespace prof::test
