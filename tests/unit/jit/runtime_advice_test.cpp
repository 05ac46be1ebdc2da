// What is said of a runtime that has named nothing must follow from what was seen of it.
#include <gmock/gmock.h>

#include "jit/runtimes/runtime.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class RuntimeAdvice : public testing::Test {
 protected:
  /// Spaces stand for the NULs between words.
  std::string explain(const std::string& module, const std::string& arguments, const std::string& environment) {
    ProcessView view{.arguments = arguments + ' ', .environment = environment};
    for (std::string* words : {&view.arguments, &view.environment}) std::ranges::replace(*words, ' ', '\0');
    return runtime_of_module(module)->explain_lack_of_names(
        {view, module, is_attach ? nullptr : &launch, is_off, has_generated_frames});
  }

  Launch launch;
  bool is_attach = false;
  bool is_off = false;
  bool has_generated_frames = true;
};

TEST(Conventions, JvmKeepsFramePointersOnlyIfItReadsTheSwitch) {
  const auto keeps = [](const std::string& variable) {
    const ProcessView view{.environment = variable + "=-XX:+PreserveFramePointer" + '\0'};
    return runtime_of_module("libjvm.so")->conventions(view).keeps_frame_records;
  };
  EXPECT_TRUE(keeps("JAVA_TOOL_OPTIONS"));
  EXPECT_FALSE(keeps("JAVA_OPTS"));
}

TEST_F(RuntimeAdvice, PythonsSwitchIsSuggestedOnlyWhereItWouldHelp) {
  EXPECT_THAT(explain("python3.13", "python3 a.py -E", "A=1"), StartsWith("give --jit=python"));
  EXPECT_THAT(explain("python3.13", "python3 -Wignore::ImportWarning -mE -I", "A=1"), StartsWith("give --jit=python"));
  EXPECT_EQ(explain("/lib/libpython3.9.so.1.0", "python3", "A=1"), "that takes Python 3.12 or later, and this is 3.9");
  EXPECT_THAT(explain("python3.13", "python3 -X dev -sE a.py", "A=1"), HasSubstr("start it with -X perf"));
  launch.opted_in = {"python"};
  launch.environment["PYTHONPERFSUPPORT"] = "1";
  EXPECT_THAT(explain("python3.13", "python3", "A=1"), HasSubstr("PYTHONPERFSUPPORT did not reach it"));
  EXPECT_THAT(explain("python3", "python3", "PYTHONPERFSUPPORT=1"), StartsWith("it had PYTHONPERFSUPPORT=1"));
}

TEST_F(RuntimeAdvice, AVariableIsBlamedOnlyIfItWasSeenToBeMissing) {
  launch.environment["ENABLE_JITPROFILING"] = "1";
  EXPECT_THAT(explain("libjulia.so", "julia", "NOT_ENABLE_JITPROFILING=1"), HasSubstr("did not reach it"));
  EXPECT_EQ(explain("libjulia.so", "julia", "A=1 ENABLE_JITPROFILING=1"), kCauseNotKnown);
  EXPECT_EQ(explain("libjulia.so", "", ""), kCauseNotKnown);
  has_generated_frames = false;
  EXPECT_EQ(explain("libjulia.so", "julia", "A=1"), "");
}

TEST_F(RuntimeAdvice, JitOffIsBlamedOnlyIfProfCouldHaveSwitchedItOn) {
  is_off = true;
  EXPECT_EQ(explain("node", "node", "A=1"), "leave out --jit=off");
  EXPECT_THAT(explain("node", "node --jitless", "A=1"), StartsWith("with --jitless"));
  EXPECT_EQ(explain("python3.13", "python3", "A=1"), "leave out --jit=off");
  is_attach = true;
  EXPECT_THAT(explain("node", "node", "A=1"), StartsWith("start it with NODE_OPTIONS="));
  EXPECT_EQ(explain("libcoreclr.so", "dotnet", "A=1"), "leave out --jit=off");
  EXPECT_EQ(explain("libjvm.so", "java", "A=1").substr(0, 19), "leave out --jit=off");
}

TEST_F(RuntimeAdvice, JavasVersionAndOptionsDecide) {
  const Sandbox jdk;
  jdk.must("mkdir -p lib/server");
  const std::string module = jdk.path("lib/server/libjvm.so");
  jdk.write("release", "JAVA_VERSION=\"11.0.2\"\n");
  EXPECT_EQ(explain(module, "java", "A=1"), "that takes Java 17 or later, and this is 11");
  jdk.write("release", "JAVA_VERSION=\"21\"\n");
  EXPECT_EQ(explain(module, "java", "A=1"), "give --jit=java");
  EXPECT_THAT(explain(module, "java -XX:+DumpPerfMapAtExit", "A=1"), StartsWith("it writes them when it exits"));
  launch.opted_in = {"java"};
  EXPECT_THAT(explain(module, "java", "A=1"), Not(HasSubstr("--jit=java")));
  is_attach = true;
  EXPECT_THAT(explain(module, "java -XX:+DisableAttachMechanism", "A=1"), HasSubstr("start it without"));
}

}  // namespace
}  // namespace prof::test
