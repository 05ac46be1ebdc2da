// The real runtimes.
#include "tests/e2e/runtime_test.h"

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

// The stacks are recorded without inlined frames, so Java is kept from inlining.
const std::array<RuntimeCase, 5> kCases = {{
    {"Node", "node", "", "$W/shares.js 1", "", "", "^node;_start;.*;node::Start;.*;work;"},
    {"Julia", "$PROF_RUNTIMES/julia/bin/julia", "", "--startup-file=no $W/shares.jl 1", "", "",
     "^julia;_start;.*;true_main;.*;work;"},
    {"Java", "java", "javac -d . $W/Shares.java", "-XX:-Inline Shares 1", "", "Shares.",
     "^java;((__)?clone3?|thread_start);start_thread;.*JavaMain;.*;"},
    {"Python", "$PROF_RUNTIMES/python/bin/python3", "", "$W/shares.py 1", "--sampler perf --jit=python", "",
     "^python3;_start;.*;Py_RunMain;.*;work;.*"},
    {"Dotnet", "$PROF_RUNTIMES/dotnet/lib/dotnet/dotnet",
     R"sh(home=$PROF_RUNTIMES/dotnet/lib/dotnet; library=$(echo $home/shared/Microsoft.NETCore.App/*)
        $home/dotnet $home/sdk/*/Roslyn/bincore/csc.dll -nologo -o -r:$library/System.{Private.CoreLib,Runtime,Console}.dll $W/Shares.cs -out:Shares.dll
        echo '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "'${library##*/}'"}}}' > Shares.runtimeconfig.json)sh",
     "Shares.dll 1", "", "Shares::", "^dotnet;.*;__libc_start_main;.*;coreclr_execute_assembly;.*;Shares::work;"},
}};

// One of Julia's libraries asks for an executable stack, which glibc 2.41 no longer gives to dlopen.
const std::string kPortable = "export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 GLIBC_TUNABLES=glibc.rtld.execstack=2; ";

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

TEST_F(Dotnet, AttachedIsAskedForItsNamesAndThenLeftAsItWas) {
  must(kPortable + kCases[4].prepare);
  const Job target =
      start(fmt::format("{} mkdir own; TMPDIR=$PWD/own exec {} Shares.dll 600", kPortable, kCases[4].program));
  await(fmt::format("echo {0} > pid; test $(ps -o times= {0}) -ge 1", target.pid()));
  EXPECT_THAT(must("prof doctor -p $(cat pid)").out, HasSubstr("through its diagnostics socket"));
  for (int time = 0; time < 2; ++time) {
    EXPECT_TRUE(
        record("-p $(cat pid) -d 0.7")
            .divide(";Shares::Main;Shares::work;Shares::light;", ";Shares::Main;Shares::work;Shares::heavy;", 0.25));
    EXPECT_EQ(leftovers() + run("ls -l /proc/$(cat pid)/fd | grep -E 'perf-|jit-'").out, "");
  }
  EXPECT_THAT(must("prof dump -p $(cat pid)").out, HasSubstr("Shares::Main"));
  EXPECT_THAT(
      must("kill -STOP $(cat pid); until grep -q stopped /proc/$(cat pid)/status; do :; done; prof dump -p $(cat pid)")
          .err,
      HasSubstr("it is stopped"));
}

TEST_F(Dotnet, FilesInAFolderOfTheUsersChoiceAreRemovedToo) {
  must(kPortable + kCases[4].prepare + "; mkdir own");
  const Job target =
      start(fmt::format("{} DOTNET_PerfMapJitDumpPath=$PWD/own exec {} Shares.dll 600", kPortable, kCases[4].program));
  await(fmt::format("test $(ps -o times= {}) -ge 1", target.pid()));
  EXPECT_GT(record(fmt::format("-p {} -d 0.5", target.pid())).count(";Shares::heavy;"), 0);
  EXPECT_EQ(must("ls own").out, "");
}

TEST_F(Dotnet, AttachedWithoutItsSocketSaysSo) {
  must(kPortable + kCases[4].prepare);
  const Job target =
      start(fmt::format("{} DOTNET_EnableDiagnostics=0 exec {} Shares.dll 600", kPortable, kCases[4].program));
  await(fmt::format("test $(ps -o times= {}) -ge 1", target.pid()));
  record(fmt::format("-p {} -d 0.3", target.pid()));
  EXPECT_THAT(messages, HasSubstr("it has no diagnostics socket that prof can reach"));
}

class Python : public RuntimeTest {
  void SetUp() override { require(kCases[3].program); }
};

TEST_F(Python, ItsJitdumpWithUnwindingRecordsIsWalked) {
  const Stacks stacks = record(fmt::format(
      "--sampler perf --no-inline -- sh -c 'echo $$ > pid; exec {} -X perf_jit $W/shares.py 0.6'", kCases[3].program));
  must("rm /tmp/jit-$(cat pid).dump");
  EXPECT_TRUE(stacks.divide("^python3;_start;.*;work;.*;light;", "^python3;_start;.*;work;.*;heavy;", 0.25));
}

}  // namespace
}  // namespace prof::test
