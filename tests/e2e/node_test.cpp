// Node.js.
#include <regex>

#include "core/base/text.h"
#include "tests/e2e/runtime_test.h"

namespace prof::test {
namespace {

class Node : public RuntimeTest {
  void SetUp() override { require("node"); }
};

/// By its major version; 0 is the one in PATH.
class EachNode : public RuntimeTest, public testing::WithParamInterface<int> {
  void SetUp() override { require(node()); }

 protected:
  static std::string node() {
    return GetParam() == 0 ? "node" : fmt::format("$PROF_RUNTIMES/node{}/bin/node", GetParam());
  }
  bool has_flag(const std::string& flag) const {
    return run(node() + " --v8-options | grep -qe 'default: --" + flag + "$'").status == 0;
  }

  /// Every stack in the leaf must be the one that V8 gives, from the frame `first` on.
  void expect_own_stack(const std::string& flags, const std::string& where = "", const std::string& first = "") {
    SCOPED_TRACE(flags);
    const Stacks stacks = record(
        fmt::format("--lines -F 1999 -- sh -c 'exec {} {} $W/own_stack.js 0.25 {} > own'", node(), flags, where));
    const std::string own = read("own");
    std::string pattern;
    for (std::string_view rest = std::string_view(own).substr(own.find(first)); !rest.empty();) {
      pattern += "(;Builtins_[^;]*)*;";
      pattern += std::regex_replace(std::string(take_until(rest, '\n')), std::regex("[().]"), R"(\$&)");
    }
    ASSERT_THAT(pattern, testing::EndsWith(R"(;leaf \(own_stack\.js:23\))"));
    pattern.resize(pattern.rfind(' '));
    // Before its first call is over, the leaf is compiled and prints.
    const Stacks in_leaf =
        stacks.matching(R"(;leaf \(own_stack.js:2[34]\);)").without(kIncomplete).without(";show |unknown mapping");
    EXPECT_TRUE(in_leaf.often(pattern + " ", 1));
    EXPECT_TRUE(in_leaf.often(";leaf [^;]*:23", 0.08));
    EXPECT_TRUE(in_leaf.often(";leaf [^;]*:24", 0.45));
    EXPECT_TRUE(stacks.matching(";leaf[ ;]").often(pattern + " ", 0.7));
  }
};
INSTANTIATE_TEST_SUITE_P(, EachNode, testing::Values(0, 18, 22, 24, 26),
                         [](const auto& each) { return each.param == 0 ? "InPath" : std::to_string(each.param); });

TEST_P(EachNode, InterpretedStacksAreV8sOwn) { expect_own_stack("--jitless"); }

TEST_P(EachNode, BaselineStacksAreV8sOwn) {
  expect_own_stack(std::string("--sparkplug --always-sparkplug --no-opt") + (has_flag("maglev") ? " --no-maglev" : ""));
}

TEST_P(EachNode, MaglevsStacksAreV8sOwn) {
  if (!has_flag("maglev")) GTEST_SKIP() << "it has no Maglev";
  // This version can tell its place only at a call.
  expect_own_stack("--no-turbofan", must(node() + " -p process.versions.v8").out.starts_with("13.6.") ? "calls" : "");
}

TEST_P(EachNode, OptimizedStacksInAWorkerAreV8sOwn) {
  expect_own_stack(has_flag("maglev") ? "--no-maglev" : "", "worker", "(anonymous own_stack.js:1)");
}

TEST_P(EachNode, TwoCallersAreNeverMixedWhileTheirCodeIsFreedMovedAndReused) {
  int64_t named = 0;
  for (const auto& [flags, rounds] : {std::pair{"", 2}, {"--compact-on-every-full-gc --stress-flush-code", 40}}) {
    const Stacks stacks =
        record(fmt::format("-F 3999 -- {} --expose-gc {} $W/two_sides.js 0.8 {}", node(), flags, rounds));
    EXPECT_TRUE(stacks.never(";left.*;right|;right.*;left")) << flags;
    named += std::min(stacks.count(";left;.*left_leaf;"), stacks.count(";right;.*right_leaf;"));
  }
  EXPECT_GT(named, 0);
}

TEST_P(EachNode, AttachedWithNoFlagsHasNamesForItsFunctionsAndExpressions) {
  const Job target = start("exec " + node() + " $W/tiers.js 600");
  await(fmt::format("echo {0} > pid; test $(cut -d' ' -f14 /proc/{0}/stat) -ge {1}", target.pid(),
                    is_aarch64() ? 400 : 30));
  const Stacks stacks = record(fmt::format("-F 1999 -p {} -d 0.8", target.pid())).matching(";node::Start;");
  EXPECT_TRUE(stacks.often(R"(;\(anonymous tiers.js:1\);top;middle;)", 0.9));
  EXPECT_TRUE(stacks.often(R"(^([^[]|\[[^u])*$)", 0.85));
  EXPECT_GT(stacks.count(R"(;match;.*;RegExp:\(\\w\+\) \(\\d\+\);)"), 0);
  EXPECT_EQ(leftovers(), "");
}

TEST_F(Node, AThreadThatWaitsIsNamedInADumpAndInWallTime) {
  write("waits.js", R"(function nap() {
    require('fs').writeFileSync('ready', '');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  }
  nap();)");
  const Job target = start("exec node waits.js");
  await(fmt::format("test -e ready && grep -q futex /proc/{}/wchan", target.pid()));
  EXPECT_THAT(must(fmt::format("prof dump -p {}", target.pid())).out, ContainsRegex("nap[^\n]*waits.js:3"));
  EXPECT_GT(record(fmt::format("--wall --lines -p {} -d 0.3", target.pid())).count(R"(;nap \(waits.js:3\);)"), 0);
}

TEST_F(Node, StrippedHasItsBuiltinsNamedAndItsInterpreterWalked) {
  if (run("ldd $(command -v node) | grep libnode").status != 0) must("strip -o node $(command -v node)");
  const Stacks stacks = record("-- env PATH=.:$PATH node --jitless $W/shares.js 0.5");
  EXPECT_TRUE(stacks.matching(";Builtins_[^;]*Handler;$").often(";_start;.*;work;(light|heavy);", 0.9));
}

TEST_F(Node, UnderAnotherNameIsReadToo) {
  must("cp $(command -v node) server");
  EXPECT_TRUE(record("-- ./server $W/shares.js 0.5").divide(";work;light;", ";work;heavy;", 0.25));
}

TEST_F(Node, WebAssemblyIsNamedOnRequestAndTheSummarySaysSo) {
  write("spin.js", R"(// One exported function, which counts its argument down.
    const code = Buffer.from('0061736d0100000001050160017f00030201000708010473' + '70696e00000a10010e000340200041016b22000d000b0b', 'hex');
    const {spin} = new WebAssembly.Instance(new WebAssembly.Module(code)).exports;
    for (const start = process.cpuUsage(); process.cpuUsage(start).user < 4e5;) spin(3e6);)");
  record("-- node spin.js");
  EXPECT_THAT(messages, ContainsRegex("WebAssembly .* add --jit=node"));
  EXPECT_GT(record("--jit=node -- node spin.js").count(";(wasm-function|spin)[^;]*;$"), 100);
  EXPECT_THAT(messages, Not(HasSubstr("WebAssembly")));
}

TEST_F(Node, WrappedGetsNoSwitchesUnlessItCannotBeReadOrTheUserAsks) {
  const std::string command = " -- sh -c 'node -p process.env.NODE_OPTIONS'";
  EXPECT_EQ(must("prof record" + command).out, "undefined\n");
  EXPECT_THAT(must("prof record --jit=node" + command).out, HasSubstr("--perf-basic-prof"));
  EXPECT_THAT(must(unable_to_read() + "prof record" + command).out, HasSubstr("--perf-basic-prof"));
}

TEST_F(Node, AnUnknownV8IsRefusedAndGetsTheSwitches) {
  write("node.c", R"(#include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    int major __asm__("_ZN2v88internal7Version6major_E") = 99, minor __asm__("_ZN2v88internal7Version6minor_E") = 2;
    int main(int count, char** arguments) {
      while (count == 1 && clock() < CLOCKS_PER_SEC / 4) {}
      puts(getenv("NODE_OPTIONS"));
    })");
  const Outcome outcome = must("gcc node.c -o node && prof record -- ./node");
  EXPECT_THAT(outcome.out, HasSubstr("--perf-basic-prof"));
  EXPECT_THAT(outcome.err, HasSubstr("V8 99.2 is not known to this prof"));
}

TEST_F(Node, ItsMapNamesItWhereItCannotBeRead) {
  const Stacks stacks = record("-- sh -c 'echo $$ > pid; exec node $W/shares.js 0.7'", unable_to_read() + "prof");
  EXPECT_TRUE(stacks.divide(";light;", ";heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
}

TEST_F(Node, UnderAScriptInAnotherFolderAndKilled) {
  must("mkdir inner");
  write("script",
        "cd inner; node $W/shares.js 600 & echo $! > ../pid; until test $(ps -o times= $!) -ge 1; do sleep 0.1; done; "
        "kill -9 $!; wait");
  EXPECT_TRUE(record("--lines -- sh script").divide(R"(;light \(shares.js:5\);)", R"(;heavy \(shares.js:10\);)", 0.25));
  EXPECT_EQ(leftovers() + must("ls inner").out, "");
}

TEST_F(Node, EveryTierIsWalkedWithNoCallerSkippedOrDoubled) {
  const Stacks stacks = record("--no-inline -F 1999 -- node --no-turbo-inlining $W/tiers.js 2");
  fmt::print("{}% of {} samples are whole\n", statistic("whole_percent"), stacks.walked().total());
  EXPECT_GE(statistic("whole_percent"), 99);
  const std::string work = "(parse|match|order|fail|fresh);";
  EXPECT_TRUE(stacks.without(kIncomplete)
                  .without("unknown mapping")
                  .matching(";" + work)
                  .mostly(";top;([^;]*;)?middle;" + work, 1));
  EXPECT_TRUE(stacks.never(";middle;(.*;)?middle;|;" + work + "(.*;)?" + work));
}

TEST_F(Node, FilesAreKeptOnRequestOrIfTheUserAskedForThem) {
  for (const std::string start : {"--jit=node --keep-jit-files -- sh -c 'echo $$ > pid; exec node",
                                  "-- sh -c 'echo $$ > pid; exec node --perf-basic-prof"}) {
    record(start + " $W/shares.js 0.2'");
    EXPECT_EQ(run("rm /tmp/perf-$(cat pid).map isolate-*").status, 0) << start;
  }
}

TEST_F(Node, ItsLogIsGoneFromTheFolderWhileItRunsUnlessTheUserWantsIt) {
  write("wait.js", "while (require('fs').readdirSync('.').some(name => name.startsWith('isolate-')));");
  must("timeout 60 prof record --jit=node -- node wait.js");
  must("prof record --jit=node -- node --prof $W/shares.js 0.2; test -s isolate-*-v8.log");
}

TEST_F(Node, OutputIsUnchangedWhereItCannotWrite) {
  const Outcome outcome = must("cp $W/shares.js .; here=$PWD; cd /proc; $here/" + unable_to_read() +
                               "prof record -o /dev/null -- node $here/shares.js 0.3");
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, ContainsRegex("node gave no names for its own functions; .*; run it where it can write"));
}

TEST_F(Node, TooOldForASwitchStillStarts) {
  write("node", "#!/bin/sh\ncase $NODE_OPTIONS in *interpreted*) exit 9 ;; esac; echo \"$NODE_OPTIONS\"\n");
  EXPECT_EQ(must("prof record --jit=node -- ./node").out, "--perf-basic-prof\n");
}

TEST_F(Node, AttachedWhereItCannotBeReadSaysHowToStartIt) {
  const Job target = start("exec node -e 'require(\"fs\").writeFileSync(\"ready\", \"\"); for (;;) Math.random()'");
  await("test -e ready");
  record(fmt::format("-p {} -d 0.6", target.pid()), unable_to_read() + "prof");
  EXPECT_THAT(messages, HasSubstr("start it with NODE_OPTIONS="));
}

TEST_F(Node, ItsOwnJitdumpGivesNamesToo) {
  EXPECT_TRUE(record("--jit=off -- node --perf-prof $W/shares.js 0.7").divide(";light;", ";heavy;", 0.25));
}

}  // namespace
}  // namespace prof::test
