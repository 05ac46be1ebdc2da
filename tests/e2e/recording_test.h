// The fixture of the end-to-end tests, which run the built prof on real programs.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include "core/process/cpu_usage.h"
#include "core/process/procfs.h"
#include "tests/support/sandbox.h"
#include "tests/support/stacks.h"

namespace prof::test {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// The frames from the start of a glibc program down to its main.
inline const std::string kToMain = "^[^;]*;_start;__libc_start_main(_impl)?;[^;]*;main;";
inline const std::string kIncomplete = R"(;\[incomplete\];)";

class RecordingTest : public testing::Test, public Sandbox {
 protected:
  /// Compiles a C workload as people ship theirs, to ./app.
  void build(const std::string& workload, const std::string& flags = "") const {
    must("gcc -O2 -fomit-frame-pointer -pthread $W/" + workload + " -o app " + flags);
  }

  /// Runs `prof record`, which must succeed. Its messages are then in `messages`, and its --stats in stats.json.
  Stacks record(const std::string& arguments, const std::string& prof = "prof") {
    // Where the kernel leaves an ordinary user only ptrace, that is to give as many samples.
    const bool is_slowed = !is_perf_event_for_all() && (geteuid() != 0 || prof.find("setpriv") != std::string::npos) &&
                           arguments.find("-F ") == std::string::npos;
    messages = must(prof + " record --stats stats.json -o out.folded " + (is_slowed ? "-F 999 " : "") + arguments).err;
    return Stacks(read("out.folded"));
  }

  /// A top-level number in stats.json.
  double statistic(const std::string& name) const {
    const std::string json = read("stats.json");
    const std::string key = "\n  \"" + name + "\": ";
    return std::stod(json.substr(json.find(key)).substr(key.size()));
  }

  /// What `shares.c` must show.
  static void expect_shares(const Stacks& stacks, const std::string& root = kToMain) {
    EXPECT_TRUE(stacks.mostly(root + "work;(light|heavy);"));
    EXPECT_TRUE(stacks.divide(";work;light;", ";work;heavy;", 0.25));
  }

  /// prof ends with `status` and one line that gives a cause, then a fix.
  void expect_refusal(const std::string& script, int status, const std::string& pattern) const {
    const Outcome outcome = run(script);
    EXPECT_EQ(outcome.status, status) << script;
    EXPECT_THAT(outcome.err, testing::MatchesRegex("prof: [^\n]+; [^\n]+\n")) << script;
    EXPECT_THAT(outcome.err, ContainsRegex(pattern)) << script;
  }

  /// For use in SetUp. CI installs every runtime, so there a missing one is a failure.
  static void skip_for_want_of(const std::string& runtime) {
    if (std::getenv("CI") != nullptr && std::system("command -v micromamba >/dev/null") == 0)
      FAIL() << runtime << " is missing";
    GTEST_SKIP() << runtime << " is missing; ./dev test installs it if micromamba is in PATH";
  }

  /// The milliseconds that a hypervisor has taken from this machine during the test. The sampling clock counts them,
  /// a program's CPU clock does not, and no sample falls in them. So they widen the margin of any amount of time.
  double stolen_ms() const { return 1e3 * to_seconds(machine_time().stolen - stolen_before_); }

  bool is_debian() const { return run("grep -q ^ID=debian /etc/os-release").status == 0; }
  bool has_program(const std::string& name) const { return run("command -v " + name).status == 0; }

  /// As in the arm64 guest. prof then runs only in the target's place, and so do its threads in each other's.
  bool has_one_cpu() const { return run("test $(nproc) = 1").status == 0; }

  bool has_bpf() const { return run("prof doctor | grep -q 'sampler: bpf'").status == 0; }

  /// Debian's kernels keep perf_event from ordinary users unless they are told otherwise.
  static bool is_perf_event_for_all() { return kernel_setting("perf_event_paranoid") <= 2; }

  std::string messages;

 private:
  Nanoseconds stolen_before_ = machine_time().stolen;
};

}  // namespace prof::test
