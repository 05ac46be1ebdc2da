// HotSpot.
#include "tests/e2e/runtime_test.h"

namespace prof::test {
namespace {

const std::string kToJavaMain = "^java;[^;]*;start_thread;.*JavaMain;.*;JavaCalls::call_helper;StubRoutines[^;]*;";

class JavaTest : public RuntimeTest {
 protected:
  /// `folder` holds the JDK's programs; if it is empty, they are in PATH.
  void use_jdk(const std::string& folder) {
    bin_ = folder;
    require(tool("jstack"));
  }
  std::string tool(const std::string& name) const { return bin_ + name; }
  void compile(const std::string& workload) const {
    must(fmt::format("{} -J-XX:TieredStopAtLevel=1 -d . $W/{}.java", tool("javac"), workload));
  }

  void await_work(const Job& jvm) const {
    await(fmt::format("echo {0} > pid; test $(ps -o times= {0}) -ge 1", jvm.pid()));
  }

  /// The Java frames of Parked's threads, a line each, from the text of `prof dump`.
  std::string dumped(int pid, const std::string& options = "") const {
    write("dump.sed", R"sed(s/^thread [0-9]* "\(.*\)" of .*/\1/p
      s/^  #[0-9]* *\([^ ]*\.[^ ]*\)  at .*:\([0-9]*\)  \(in .jit.\|(inlined)\)$/ \1:\2/p
      s/^  #[0-9]* *\([^ ]*\.[^ ]*\)  \(in .jit.\|(inlined)\)$/ \1/p
      s/.*\(\[incomplete\]\|\[unknown mapping\]\).*/ \1/p)sed");
    return parked(
        fmt::format("prof dump {} -p {} | grep -v '  at [^ ]*\\.[^j][a-zA-Z]*:' | sed -nf dump.sed", options, pid));
  }

  /// Likewise from jstack's, which shows the numbers of hidden classes.
  std::string by_jstack(int pid) const {
    write("jstack.sed", R"sed(/^Found .* deadlock/q; s/\(Lambda\)\$[0-9]*/\1/; s|/[0-9][0-9a-fx]*\.|.|
      s/^"\(.*\)" .*/\1/p
      s/^\tat \([^(]*\)(.*:\([0-9]*\))$/ \1:\2/p
      s/^\tat \([^(]*\)(.*)$/ \1/p)sed");
    std::string frames = parked(fmt::format("LC_ALL=C.UTF-8 {} {} | sed -nf jstack.sed", tool("jstack"), pid));
    run(fmt::format("rm /tmp/.java_pid{}", pid));
    return frames;
  }

  Job start_parked(const std::string& flags) const {
    must("rm -f output; gcc -O2 -fomit-frame-pointer -shared -fPIC $W/parked_jni.c -o libparked.so");
    return start(
        fmt::format("exec {} -XX:CompileCommand=dontinline,Parked::restIf {} Parked $PWD/libparked.so > output",
                    tool("java"), flags));
  }

 private:
  std::string parked(const std::string& command) const {
    return must(command + R"( | awk '!/^ / { name = $0; next } name ~ /^(parked|main)/ { print name ":" $0 }')"
                          " | LC_ALL=C sort -s -t: -k1,1")
        .out;
  }

  std::string bin_;
};

class EachJava : public JavaTest, public testing::WithParamInterface<const char*> {
  void SetUp() override {
    use_jdk(GetParam() == std::string("System") ? "" : fmt::format("$PROF_RUNTIMES/java{}/bin/", GetParam()));
  }
};

TEST_P(EachJava, DumpAgreesWithJstackFrameForFrame) {
  compile("Parked");
  for (const std::string flags : {"-Xbatch", "-XX:TieredStopAtLevel=1 -XX:-UseCompressedOops"}) {
    SCOPED_TRACE(flags);
    const Job jvm = start_parked(flags);
    await("grep -qs ready output");
    const std::string ours = dumped(jvm.pid());
    EXPECT_EQ(ours, by_jstack(jvm.pid()));
    EXPECT_THAT(ours, HasSubstr("parked-at-a-socket \u00e9\u4e16: Parked.listen:"));
    EXPECT_THAT(must(fmt::format("prof dump -p {}", jvm.pid())).out,
                ContainsRegex("Parked.middle +at Parked.java:[0-9]+ +.inlined"));
  }
}

TEST_P(EachJava, CodeAndClassesThatAreFreedAndReusedAreNeverMixed) {
  compile("Churn");
  const Stacks stacks = record(fmt::format("-F 1999 -- {} -Xmx32m -XX:ReservedCodeCacheSize=8m Churn 2", tool("java")));
  EXPECT_TRUE(stacks.never(";Churn.withNorth;.*South|;Churn.withSouth;.*North"));
  EXPECT_TRUE(stacks.never(R"(North\.[a-zA-Z]*;.*South|South\.[a-zA-Z]*;.*North)"));
  for (const char* side : {"North", "South"})
    EXPECT_GT(stacks.count(fmt::format(R"(;Churn.with{0};Churn.run;Churn\${0}.applyAsLong;)", side)), 10) << side;
}

INSTANTIATE_TEST_SUITE_P(Real, EachJava, testing::Values("8", "11", "System", "21", "25"),
                         [](const auto& parameter) { return parameter.param; });

class Java : public JavaTest {
  void SetUp() override {
    use_jdk("");
    if (!IsSkipped() && !HasFailure()) compile("Shares");
  }

 protected:
  static void expect_java_shares(const Stacks& stacks) {
    const std::string work = kToJavaMain + "Shares.main;Shares.work;";
    EXPECT_TRUE(stacks.divide(work + "Shares.light;", work + "Shares.heavy;", 0.25));
    EXPECT_TRUE(stacks.matching(";Shares.heavy;").mostly(work + "Shares.heavy;", 0.99));
  }
};

TEST_F(Java, AttachedWithNoFlagsIsNamedInEveryTierAndNotTouched) {
  for (const std::string flags : {"", "-Xint", "-XX:TieredStopAtLevel=1"}) {
    SCOPED_TRACE(flags);
    const Job jvm = start("exec java " + flags + " Shares 600");
    await_work(jvm);
    expect_java_shares(record(fmt::format("-p {} -d 1", jvm.pid())));
    EXPECT_EQ(leftovers() + run("ls /tmp/.java_pid$(cat pid)").out, "");
    EXPECT_THAT(must(fmt::format("prof doctor -p {}", jvm.pid())).out,
                ContainsRegex("HotSpot [0-9]+ is read from outside"));
  }
}

TEST_F(Java, WrappedGetsNoArgumentAndNoVariable) {
  write("Own.java", R"(public class Own { public static void main(String[] arguments) {
    System.out.print(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments()); } })");
  EXPECT_EQ(must("javac Own.java; prof record -- java Own").out, "[]");
}

TEST_F(Java, KilledUnderAScriptKeepsItsNamesToTheLast) {
  write("script", "java Shares 600 & until test $(ps -o times= $!) -ge 2; do sleep 0.1; done; kill -9 $!; wait");
  expect_java_shares(record("-o out.pb.gz -- sh script"));
  const double end = statistic("elapsed_seconds");
  const Stacks last(must(fmt::format("prof report out.pb.gz --thread ^main --from {:.3f}s -o -", end - 0.4)).out);
  EXPECT_TRUE(last.never("unknown mapping"));
}

TEST_F(Java, LinesAreThoseThatRun) {
  const Stacks stacks = record("--lines -- java -Xint Shares 0.1");
  EXPECT_TRUE(
      stacks.matching(";Shares.heavy ")
          .often(R"(;Shares.main \(Shares.java:20\);Shares.work \(Shares.java:15\);Shares.heavy \(Shares.java:9\);)",
                 0.95));
}

TEST_F(Java, WaitingThreadsHaveMethodsAndFullNames) {
  compile("Parked");
  const Job jvm = start_parked("");
  await("grep -qs ready output");
  const Stacks all = record(fmt::format("--wall --threads -o out.pb.gz -p {} -d 0.5", jvm.pid()));
  EXPECT_GT(
      all.count("^java;parked-between-;.*;Java_Parked_throughC;.*;Parked.fromC;Parked.throughC;Java_Parked_throughC;"),
      0)
      << all.heaviest();
  const Stacks left(must("prof report out.pb.gz --thread 'deadlock-left$' -o -").out);
  EXPECT_GT(left.total(), 0);
  EXPECT_EQ(left.count("start_thread;.*;java.lang.Thread.run;.*;Parked.lockBoth;"), left.total()) << left.heaviest();
  EXPECT_THAT(must("prof report out.pb.gz --by thread --top 50").out, HasSubstr("parked-in-a-deadlock-right ("));
  EXPECT_THAT(must("prof report out.pb.gz --by thread --json").out, Not(HasSubstr("deadlock")));
  EXPECT_EQ(dumped(jvm.pid(), "--no-stop"), by_jstack(jvm.pid()));
}

TEST_F(Java, NativeAllocationsAreChargedToMethods) {
  write("Buffers.java", R"(public class Buffers {
    static Object grab() { return java.nio.ByteBuffer.allocateDirect(8 << 20); }
    public static void main(String[] arguments) throws Exception {
      Thread.sleep(100);
      Object[] kept = {grab(), grab()};
      Thread.sleep(300);
    } })");
  must("javac Buffers.java; prof heap -o out.folded -- java Buffers");
  EXPECT_GE(
      Stacks(read("out.folded")).count(kToJavaMain + "Buffers.main;Buffers.grab;java.nio.ByteBuffer.allocateDirect;"),
      16 << 20);
}

TEST_F(Java, InAContainerAndForAnOrdinaryUser) {
  if (geteuid() != 0 || run("unshare -pfm --mount-proc true").status != 0) GTEST_SKIP() << "it takes namespaces";
  must("chmod -R a+rwX .");
  const Job box =
      start("exec unshare -pfm --kill-child --mount-proc " + as_ordinary_user() + " java -XX:-UsePerfData Shares 600");
  await(fmt::format("pgrep -P {} > pid && test $(ps -o times= $(cat pid)) -ge 1", box.pid()));
  expect_java_shares(record("--thread '^main$' -p $(cat pid) -d 1", ordinary_prof()));
}

class Java21 : public JavaTest {
  void SetUp() override { use_jdk("$PROF_RUNTIMES/java21/bin/"); }
};

TEST_F(Java21, MethodsOfRedefinedClassesAreNeverMixed) {
  compile("Redefined");
  write("manifest", "Premain-Class: Redefined\nCan-Retransform-Classes: true\n");
  must(tool("jar") + " cfm agent.jar manifest Redefined*.class");
  const Stacks stacks = record("-- " + tool("java") + " -javaagent:agent.jar Redefined");
  EXPECT_TRUE(stacks.never("East[^;]*;.*West|West[^;]*;.*East"));
  EXPECT_TRUE(
      stacks.divide(R"(;Redefined\$East.both;Redefined\$East)", R"(;Redefined\$West.both;Redefined\$West)", 0.5));
}

TEST_F(Java21, VirtualThreadWhoseCallersAreInTheHeapIsIncomplete) {
  write("Virtual.java", R"(public class Virtual {
    static volatile long state;
    static void spin() { for (int left = 1000000; left > 0; left--) state = state * 31 + left; }
    static void down(int depth) {
      if (depth > 0) down(depth - 1);
      for (int lap = 0; depth == 0 && lap < 2; lap++, Thread.yield()) spin();
    }
    static void top() { for (int lap = 0; lap < 150; lap++) down(300); }
    public static void main(String[] arguments) throws Exception { Thread.startVirtualThread(Virtual::top).join(); }
  })");
  must(tool("javac") + " Virtual.java");
  const Stacks spinning = record("-- " + tool("java") + " Virtual").matching(";Virtual.spin;");
  EXPECT_GT(spinning.count(kIncomplete + R"(StubRoutines \(continuation)"), 0);
  EXPECT_EQ(spinning.without(kIncomplete).count("continuation stubs"), 0);
}

/// Where prof may not read a JVM's memory.
class UnreadJava : public Java {};

TEST_F(UnreadJava, AttachedIsAskedForItsMap) {
  const Job jvm = start("exec java -XX:+PreserveFramePointer -XX:-Inline Shares 600");
  await_work(jvm);
  const Stacks stacks = record(fmt::format("-p {} -d 1", jvm.pid()),
                               "JAVA_TOOL_OPTIONS=-Xlog:gc:file=gc.log " + unable_to_read() + "prof");
  EXPECT_FALSE(has("gc.log"));
  EXPECT_TRUE(stacks.divide("JavaMain;.*;Shares.light;", "JavaMain;.*;Shares.heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
  must("rm /tmp/.java_pid$(cat pid)");
}

TEST_F(UnreadJava, KilledStillHasNames) {
  write("script",
        "java -XX:-Inline Shares 600 & echo $! > pid; until grep -qs heavy /tmp/perf-$!.map; do sleep 0.1; done; sleep "
        "0.2; kill -9 $!; wait");
  EXPECT_TRUE(record("-- sh script", unable_to_read() + "prof").divide(";Shares.light;", ";Shares.heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
  must("rm /tmp/.java_pid$(cat pid)");
}

TEST_F(UnreadJava, StartedByAScriptWritesItsMapAtExitOnRequest) {
  write("script", "echo $$ > pid; exec java -XX:+DisableAttachMechanism -XX:-Inline Shares 1");
  EXPECT_TRUE(
      record("--jit=java -- sh script", unable_to_read() + "prof").divide(";Shares.light;", ";Shares.heavy;", 0.25));
  EXPECT_EQ(leftovers(), "");
}

TEST_F(UnreadJava, ThatRefusesAttachmentIsNeverSignalled) {
  write("options", "-XX:+DisableAttachMechanism -XX:-UsePerfData");
  const Job jvm = start("exec java @options Shares 600 > output");
  await_work(jvm);
  record(fmt::format("-p {} -d 0.5", jvm.pid()), unable_to_read() + "prof");
  EXPECT_THAT(
      messages,
      HasSubstr("java gave no names for its own functions; it cannot be read from outside, since prof is not allowed"));
  EXPECT_EQ(read("output"), "");
}

TEST_F(UnreadJava, MissingJcmdIsSaid) {
  // A copy of the launcher in a home of its own, which has all of the JDK but its other programs.
  must(
      "home=$(dirname $(dirname $(readlink -f $(command -v java)))); mkdir -p jre/bin; cp $home/bin/java jre/bin; ln "
      "-s $home/lib jre");
  const Job jvm = start("exec jre/bin/java Shares 600");
  await_work(jvm);
  record(fmt::format("-p {} -d 0.5", jvm.pid()), "PATH=/nowhere " + unable_to_read() + "$(command -v prof)");
  EXPECT_THAT(messages, HasSubstr("jcmd is missing"));
}

TEST_F(UnreadJava, WrappedGetsTheArgumentsThatItNeeds) {
  const double share = is_aarch64() ? 0.22 : 0.25;  // With these arguments, perf finds the same there.
  EXPECT_TRUE(record("-- java -XX:-Inline Shares 1", unable_to_read() + "prof")
                  .divide("JavaMain;.*;Shares.light;", "JavaMain;.*;Shares.heavy;", share));
}

class Java8 : public RuntimeTest {
  void SetUp() override { require("$PROF_RUNTIMES/java8/bin/java"); }
};

TEST_F(Java8, StartsWhateverIsSwitchedOnForLaterOnes) {
  for (const std::string start : {"--", "--jit=java --", "--jit=java -- env"})
    EXPECT_THAT(must("prof record " + start + " $PROF_RUNTIMES/java8/bin/java -version").err, HasSubstr("\"1.8."));
}

}  // namespace
}  // namespace prof::test
