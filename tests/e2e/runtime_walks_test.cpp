// Walks through the code that real runtimes generate, and through their own kinds of stack.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class RuntimeWalks : public RecordingTest {
 protected:
  bool lacks(const std::string& program) const {
    if (run("command -v " + program).status == 0) return false;
    skip_for_want_of(program);
    return true;
  }
};

TEST_F(RuntimeWalks, JavaThroughDispatchStubsExceptionsAndALoopThatIsCompiledAsItRuns) {
  if (lacks("javac")) return;
  must("javac -d . $W/Calls.java");
  for (const std::string flags : {"-XX:-Inline", "-XX:-Inline -XX:TieredStopAtLevel=1"}) {
    SCOPED_TRACE(flags);
    const Stacks stacks = record("--no-inline -- java " + flags + " Calls 1.5");
    const Stacks own = stacks.matching(R"(;Calls[.$]|table (chunks|stub))");
    EXPECT_TRUE(own.mostly("^java;[^;]*;start_thread;.*JavaMain;", 0.99));
    EXPECT_TRUE(own.without(kIncomplete).matching(R"(\.take;)").mostly(R"(;Calls.outer;[^;]*\.take;)", 1));
    EXPECT_TRUE(stacks.never(R"(;Calls.outer;(.*;)?Calls.(outer|main);|\.take;.*\.take;)"));
  }
}

TEST_F(RuntimeWalks, JavaLoopThatNeverReturns) {
  if (lacks("javac")) return;
  write("Endless.java", R"(public class Endless {
    static volatile long state;
    public static void main(String[] arguments) { for (;;) state = state * 31 + 7; }
  })");
  must("javac Endless.java");
  const Job jvm = start("exec java Endless");
  await(fmt::format("test $(ps -o times= {}) -ge 1", jvm.pid()));
  const Stacks stacks = record(fmt::format("-p {} -d 1", jvm.pid()));
  EXPECT_TRUE(stacks.matching(";Endless.main;").mostly("^java;[^;]*;start_thread;.*JavaMain;", 0.99));
}

TEST_F(RuntimeWalks, PhpTracesRunInTheFrameOfItsInterpreter) {
  if (is_aarch64())
    GTEST_SKIP() << "the guest has no "
                    "php";
  if (lacks("php")) return;
  const Stacks stacks = record(
      "--jit=off -- php -d opcache.enable_cli=1 -d opcache.jit_buffer_size=32M -d opcache.jit=tracing $W/hot_loop.php");
  EXPECT_TRUE(stacks.matching("unknown mapping").mostly(R"(^php;_start;.*;zend_execute;\[unknown mapping\];)"));
}

TEST_F(RuntimeWalks, LuaJitTracesRunInTheFrameOfItsInterpreter) {
  if (is_aarch64())
    GTEST_SKIP() << "the guest has no "
                    "luajit";
  if (lacks("luajit")) return;
  const Stacks stacks = record("-- luajit $W/hot_loop.lua");
  EXPECT_TRUE(stacks.matching("unknown mapping").mostly(R"(^luajit;_start;.*;lua_pcall;\[unknown mapping\];)"));
}

TEST_F(RuntimeWalks, ErlangProcessIsWholeAtItsOwnFirstFrame) {
  if (is_aarch64())
    GTEST_SKIP() << "the guest has no "
                    "erlc";
  if (lacks("erlc")) return;
  must("erlc $W/hot_loop.erl");
  const Stacks stacks = record("-- sh -c 'echo $$ > pid; exec erl +JPperf true -noshell -s hot_loop main'");
  run("rm /tmp/perf-$(cat pid).map /tmp/jit-$(cat pid).dump");
  EXPECT_TRUE(stacks.matching(";hot_loop:fibonacci/1;")
                  .mostly("^beam.smp;[^;]*normal_exit[^;]*;.*;hot_loop:main/0;.*;hot_loop:fibonacci/1;", 0.99));
}

TEST_F(RuntimeWalks, BoostFiberIsWholeAtItsOwnFirstFrame) {
  if (is_aarch64()) GTEST_SKIP() << "the guest has no Boost";
  write("fiber.cpp", R"(
    #include <boost/context/fiber.hpp>
    #include "spin.h"
    extern "C" REAL_FUNCTION void busy() { FOR_CPU_SECONDS(0.4) spin(1); }
    int main() {
      boost::context::fiber([](boost::context::fiber&& back) { busy(); return std::move(back); }).resume();
    })");
  must("g++ -O2 -I $W fiber.cpp -o app -lboost_context");
  EXPECT_TRUE(record("-- ./app").mostly("^app;make_fcontext;[^;]*fiber_entry[^;]*;busy;"));
}

}  // namespace
}  // namespace prof::test
