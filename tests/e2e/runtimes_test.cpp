// The real runtimes.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

struct RuntimeCase {
  const char* name;
  const char* program;
  const char* prepare;
  const char* arguments;
  const char* options;
  const char* prefix;  ///< Of the workload's function names.
  const char* root;    ///< A pattern for the frames that lead to them.
};

// Java would inline the two functions into one compiled loop.
const std::array<RuntimeCase, 5> kCases = {{
    {"Node", "node", "", "$W/shares.js 1", "", "", "^node;_start;.*;node::Start;.*;work;"},
    {"Julia", "$PROF_RUNTIMES/julia/bin/julia", "", "--startup-file=no $W/shares.jl 1", "", "",
     "^julia;_start;.*;true_main;.*;work;"},
    {"Java", "java", "javac -d . $W/Shares.java", "-XX:-Inline Shares 1", "", "Shares.",
     "^java;((__)?clone3?|thread_start);start_thread;.*JavaMain;.*;"},
    {"Python", "$PROF_RUNTIMES/python/bin/python3", "", "$W/shares.py 1", "--jit=python", "",
     "^python3;_start;.*;Py_RunMain;.*;work;.*"},
    {"Dotnet", "$PROF_RUNTIMES/dotnet/lib/dotnet/dotnet",
     R"sh(home=$PROF_RUNTIMES/dotnet/lib/dotnet; library=$(echo $home/shared/Microsoft.NETCore.App/*)
        $home/dotnet $home/sdk/*/Roslyn/bincore/csc.dll -nologo -o -r:$library/System.{Private.CoreLib,Runtime,Console}.dll $W/Shares.cs -out:Shares.dll
        echo '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "'${library##*/}'"}}}' > Shares.runtimeconfig.json)sh",
     "Shares.dll 1", "", "Shares::", "^dotnet;.*;__libc_start_main;.*;coreclr_execute_assembly;.*;Shares::work;"},
}};

// One of Julia's libraries asks for an executable stack, which glibc 2.41 no longer gives to dlopen.
const std::string kPortable = "export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 GLIBC_TUNABLES=glibc.rtld.execstack=2; ";

class RuntimeTest : public RecordingTest {
 protected:
  void require(const std::string& program) const {
    if (run("command -v " + program).status != 0) skip_for_want_of(program);
  }

  /// Whatever is left of the JIT files of the process whose pid is in the file "pid".
  std::string leftovers() const {
    return run("ls -d /tmp/{perf*-$(cat pid).map,jit-$(cat pid).dump} isolate-* .debug 2>/dev/null").out;
  }
};

class EachRuntime : public RuntimeTest, public testing::WithParamInterface<RuntimeCase> {
 protected:
  void SetUp() override { require(GetParam().program); }

  Stacks record_workload() {
    const RuntimeCase& runtime = GetParam();
    must(kPortable + runtime.prepare);
    Stacks stacks = record(fmt::format("{} --no-inline -o out.pb.gz -- {} {} > output", runtime.options,
                                       runtime.program, runtime.arguments),
                           kPortable + "prof");
    must(R"(sed -n '/"pids"/ { n; s/ //gp }' stats.json > pid)");
    return stacks;
  }

  static std::string frame(const std::string& name) { return GetParam().prefix + name + ";"; }
};

TEST_P(EachRuntime, NamesAppearInProportionAndNothingIsLeftBehind) {
  EXPECT_TRUE(record_workload().divide(";" + frame("light"), ";" + frame("heavy"), 0.25));
  EXPECT_EQ(read("output"), "done\n");
  EXPECT_EQ(leftovers(), "");
  EXPECT_THAT(messages, Not(HasSubstr("gave no names")));
  const Stacks full(must("prof report out.pb.gz --full-names -o -").out);
  EXPECT_EQ(full.count(";" + frame("heavy")), 0);
  EXPECT_GT(full.count("heavy"), 100);
}

TEST_P(EachRuntime, WalkReachesTheRootThroughThem) {
  const Stacks stacks = record_workload();
  EXPECT_TRUE(stacks.matching(";" + frame("heavy")).mostly(GetParam().root + frame("heavy"), 0.97));
  EXPECT_GT(statistic("whole_percent"), 95);

  const Stacks hidden(must("prof report out.pb.gz --hide-runtime -o -").out);
  EXPECT_EQ(hidden.total(), stacks.total());
  EXPECT_TRUE(hidden.matching(";" + frame("heavy")).mostly("^[a-z3]+;([^;]*;){0,3}" + frame("heavy"), 0.97));
}

INSTANTIATE_TEST_SUITE_P(Real, EachRuntime, testing::ValuesIn(kCases),
                         [](const auto& parameter) { return parameter.param.name; });

class Node : public RuntimeTest {
  void SetUp() override { require("node"); }
};

TEST_F(Node, UnderAScriptInAnotherFolderAndKilled) {
  must("mkdir inner");
  write("script",
        "cd inner; node $W/shares.js 600 & echo $! > ../pid; until test $(ps -o times= $!) -ge 1; do sleep 0.1; done; "
        "kill -9 $!; wait");
  EXPECT_TRUE(record("--lines -- sh script").divide(R"(;light \(shares.js:4\);)", R"(;heavy \(shares.js:9\);)", 0.25));
  EXPECT_EQ(leftovers() + must("ls inner").out, "");
}

TEST_F(Node, EveryTierIsWalkedWithNoCallerSkippedOrDoubled) {
  const Stacks stacks = record("--no-inline -F 1999 -- node --no-turbo-inlining $W/tiers.js 3");
  fmt::print("{}% of {} samples are whole\n", statistic("whole_percent"), stacks.walked().total());
  EXPECT_GE(statistic("whole_percent"), 99);
  const std::string work = "(parse|match|order|fail|fresh);";
  EXPECT_TRUE(stacks.without(kIncomplete).matching(";" + work).mostly(";top;([^;]*;)?middle;" + work, 1));
  EXPECT_TRUE(stacks.never(";middle;(.*;)?middle;|;" + work + "(.*;)?" + work));
}

TEST_F(Node, FilesAreKeptOnRequestOrIfTheUserAskedForThem) {
  for (const std::string start : {"--keep-jit-files -- sh -c 'echo $$ > pid; exec node",
                                  "-- sh -c 'echo $$ > pid; exec node --perf-basic-prof"}) {
    record(start + " $W/shares.js 0.2'");
    EXPECT_EQ(run("rm /tmp/perf-$(cat pid).map isolate-*").status, 0) << start;
  }
}

TEST_F(Node, ItsLogIsGoneFromTheFolderWhileItRunsUnlessTheUserWantsIt) {
  write("wait.js", "while (require('fs').readdirSync('.').some(name => name.startsWith('isolate-')));");
  must("timeout 60 prof record -- node wait.js");
  must("prof record -- node --prof $W/shares.js 0.2; test -s isolate-*-v8.log");
}

TEST_F(Node, OutputIsUnchangedWhereItCannotWrite) {
  const Outcome outcome =
      must("cp $W/shares.js .; here=$PWD; cd /proc; prof record -o /dev/null -- node $here/shares.js 0.3");
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr("node gave no names for its own functions; run it where it can write"));
}

TEST_F(Node, TooOldForASwitchStillStarts) {
  write("node", "#!/bin/sh\ncase $NODE_OPTIONS in *interpreted*) exit 9 ;; esac; echo \"$NODE_OPTIONS\"\n");
  EXPECT_EQ(must("prof record -- ./node").out, "--perf-basic-prof\n");
}

TEST_F(Node, AttachedWithoutSwitchesIsWholeAndSaysHowToStartIt) {
  const Job target = start("exec node -e 'require(\"fs\").writeFileSync(\"ready\", \"\"); for (;;) Math.random()'");
  await("test -e ready");
  EXPECT_TRUE(record(fmt::format("-p {} -d 0.6", target.pid())).matching("unknown mapping").mostly("^node;_start;"));
  EXPECT_THAT(messages, HasSubstr("start it with NODE_OPTIONS="));
}

TEST_F(Node, ItsOwnJitdumpGivesNamesToo) {
  EXPECT_TRUE(record("--jit=off -- node --perf-prof $W/shares.js 0.7").divide(";light;", ";heavy;", 0.25));
}

class Java : public RuntimeTest {
  void SetUp() override {
    require("jcmd");
    if (!IsSkipped() && !HasFailure()) must("javac -d . $W/Shares.java");
  }

 protected:
  void await_work(const Job& jvm) const {
    await(fmt::format("echo {0} > pid; test $(ps -o times= {0}) -ge 1", jvm.pid()));
  }
};

TEST_F(Java, AttachedWithNoFlagsIsAskedForItsMap) {
  const Job jvm = start("exec java -XX:-Inline Shares 600");
  await_work(jvm);
  const Stacks stacks = record(fmt::format("-p {} -d 1", jvm.pid()), "JAVA_TOOL_OPTIONS=-Xlog:gc:file=gc.log prof");
  EXPECT_FALSE(has("gc.log"));
  EXPECT_TRUE(stacks.divide("JavaMain;.*;Shares.light;", "JavaMain;.*;Shares.heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
  must("rm /tmp/.java_pid$(cat pid)");
}

TEST_F(Java, KilledStillHasNames) {
  write("script",
        "java -XX:-Inline Shares 600 & echo $! > pid; until grep -qs heavy /tmp/perf-$!.map; do sleep 0.1; done; sleep "
        "0.2; kill -9 $!; wait");
  EXPECT_TRUE(record("-- sh script").divide(";Shares.light;", ";Shares.heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
  must("rm /tmp/.java_pid$(cat pid)");
}

TEST_F(Java, StartedByAScriptWritesItsMapAtExitOnRequest) {
  write("script", "echo $$ > pid; exec java -XX:+DisableAttachMechanism -XX:-Inline Shares 1");
  EXPECT_TRUE(record("--jit=java -- sh script").divide(";Shares.light;", ";Shares.heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
}

TEST_F(Java, ThatRefusesAttachmentIsNeverSignalled) {
  write("options", "-XX:+DisableAttachMechanism -XX:-UsePerfData");
  const Job jvm = start("exec java @options Shares 600 > output");
  await_work(jvm);
  record(fmt::format("-p {} -d 0.5", jvm.pid()));
  EXPECT_THAT(messages, HasSubstr("java gave no names"));
  EXPECT_EQ(read("output"), "");
}

TEST_F(Java, MissingJcmdIsSaid) {
  // A copy of the launcher in a home of its own, which has all of the JDK but its other programs.
  must(
      "home=$(dirname $(dirname $(readlink -f $(command -v java)))); mkdir -p jre/bin; cp $home/bin/java jre/bin; ln "
      "-s $home/lib jre");
  const Job jvm = start("exec jre/bin/java Shares 600");
  await_work(jvm);
  record(fmt::format("-p {} -d 0.5", jvm.pid()), "PATH=/nowhere $(command -v prof)");
  EXPECT_THAT(messages, HasSubstr("jcmd is missing"));
}

class Java8 : public RuntimeTest {
  void SetUp() override { require("$PROF_RUNTIMES/java8/bin/java"); }
};

TEST_F(Java8, StartsWhateverIsSwitchedOnForLaterOnes) {
  for (const std::string start : {"--", "--jit=java --", "--jit=java -- env"})
    EXPECT_THAT(must("prof record " + start + " $PROF_RUNTIMES/java8/bin/java -version").err, HasSubstr("\"1.8."));
}

class Julia : public RuntimeTest {
  void SetUp() override { require(kCases[1].program); }
};

TEST_F(Julia, CallsAreAtTheirOwnLines) {
  const Stacks stacks =
      record(fmt::format("--lines -- {} {}", kCases[1].program, kCases[1].arguments), kPortable + "prof");
  EXPECT_TRUE(stacks.matching(R"(;work \([^;]*;(light|heavy) )").mostly(R"(;work \(shares.jl:17\);)", 1));
}

class Dotnet : public RuntimeTest {
  void SetUp() override { require(kCases[4].program); }
};

TEST_F(Dotnet, PrecompiledMethodsHaveNames) {
  const Stacks stacks = record(
      R"(-- sh -c 'echo $$ > pid; cd $PROF_RUNTIMES/dotnet/lib/dotnet; exec ./dotnet sdk/*/Roslyn/bincore/csc.dll -help')",
      kPortable + "prof");
  EXPECT_GT(stacks.count(R"(;Microsoft\.CodeAnalysis\.[^;]*::)"), 0);
  EXPECT_EQ(statistic("unnamed_jit_frames"), 0);
  // A stub jumps to its target, so a method that had been taken for one would show as the caller of other methods.
  EXPECT_LE(stacks.count(R"(;stub <unlisted>;(Microsoft|System)\.)"), stacks.total() / 50);
  EXPECT_EQ(leftovers(), "");
}

class Python : public RuntimeTest {
  void SetUp() override { require(kCases[3].program); }
};

TEST_F(Python, IsLeftAloneAndTheSwitchIsSuggested) {
  EXPECT_TRUE(record(fmt::format("-- {} $W/shares.py 0.3", kCases[3].program)).never(";heavy;"));
  EXPECT_THAT(messages, HasSubstr("--jit=python"));
}

TEST_F(Python, ItsJitdumpWithUnwindingRecordsIsWalked) {
  const Stacks stacks = record(
      fmt::format("--no-inline -- sh -c 'echo $$ > pid; exec {} -X perf_jit $W/shares.py 0.6'", kCases[3].program));
  must("rm /tmp/jit-$(cat pid).dump");
  EXPECT_TRUE(stacks.divide("^python3;_start;.*;work;.*;light;", "^python3;_start;.*;work;.*;heavy;", 0.25));
}

}  // namespace
}  // namespace prof::test
