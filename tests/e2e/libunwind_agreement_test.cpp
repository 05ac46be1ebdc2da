// prof's unwinder against libunwind-ptrace, on the same stopped threads.
#include <fmt/format.h>

#include "core/process/procfs.h"
#include "core/record/pipeline.h"
#include "core/source/ptrace/libunwind_walker.h"
#include "core/source/ptrace/tracer.h"
#include "core/source/thread_capture.h"
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

struct Workload {
  const char* name;
  const char* build;
  const char* arguments;
};

class Agreement : public RecordingTest, public testing::WithParamInterface<Workload> {
 protected:
  /// Starts the workload, and compares the walks of up to `most` stops.
  void compare(int most) {
    const Job job = start(fmt::format("exec ./app {} >/dev/null", GetParam().arguments));
    const int32_t pid = job.pid();
    while (job.is_running() && thread_name(pid, pid) != "app") usleep(500);
    usleep(20'000);  // Its libraries are then loaded.
    pipeline_.add_root(pid, true);
    for (int round = 0; round < most && job.is_running() && !HasFailure(); ++round) {
      for (const int32_t tid : list_threads(pid)) {
        if (tracer_.request_stop(tid))
          tracer_.collect(tid, 5 * kSecond, [&](int32_t stopped) { compare(pid, stopped); });
      }
      usleep(700);
    }
  }

  void compare(int32_t pid, int32_t tid) {
    const std::optional<uint64_t> stack_pointer = capture_.read_registers(tid);
    if (!stack_pointer) return;
    capture_.read_stack(tid, *stack_pointer, 1 << 20);
    libunwind_.walk(tid, capture_);
    SampleEvent sample = capture_.as_sample(pid, tid);
    const Walk theirs = pipeline_.try_walk(sample);
    sample.user = capture_.snapshot();
    const Walk& ours = pipeline_.try_walk(sample);
    // Clang 14's CFI for arm64 is wrong in epilogues. prof corrects it, and libunwind skips a caller there.
    if (is_aarch64() && std::string_view(GetParam().build).starts_with("clang") && !ours.frames.empty() &&
        ours.frames[0].rule->origin == Rule::Origin::kInstructions)
      return;
    ++stacks;
    for (size_t depth = 0; depth < std::min(ours.frames.size(), theirs.frames.size()); ++depth, ++frames) {
      // Theirs are given as addresses within the instruction.
      if (ours.frames[depth].address() == theirs.frames[depth].pc) continue;
      ADD_FAILURE() << fmt::format("frame {} is {:#x} by prof and {:#x} by libunwind, from a stop at {:#x}", depth,
                                   ours.frames[depth].address().value, theirs.frames[depth].pc.value,
                                   ours.frames[0].pc.value);
      break;
    }
  }

  int stacks = 0;
  int frames = 0;

 private:
  Warnings warnings_;
  ModuleTable modules_;
  JitSwitches switches_{{}, {}};
  Plan plan_;
  Pipeline pipeline_{plan_, modules_, switches_, warnings_};
  Tracer tracer_;
  LibunwindWalker libunwind_;
  ThreadCapture capture_;
};

TEST_P(Agreement, OnEveryFrameThatBothRecover) {
  must(std::string(GetParam().build) + " -pthread -o app");
  compare(150);
  EXPECT_GE(stacks, 10);
  EXPECT_GT(frames, stacks);
  fmt::print("{} frames in {} stacks\n", frames, stacks);
}

INSTANTIATE_TEST_SUITE_P(Workloads, Agreement,
                         testing::Values(Workload{"Plain", "gcc -O2 $W/shares.c", "600"},
                                         Workload{"Static", "gcc -O2 -static -Wl,--eh-frame-hdr $W/shares.c", "600"},
                                         Workload{"Libraries", "gcc -O2 $W/library_calls.c", "sort"},
                                         Workload{"Templates", "clang++ -O2 $W/word_count.cpp", ""},
                                         Workload{"Deep", "gcc -O2 $W/deep_recursion.c", "100"},
                                         Workload{"Signals", "gcc -O2 $W/other_stacks.c", "signal"},
                                         Workload{"Contexts", "gcc -O2 $W/other_stacks.c", "context"},
                                         Workload{"Blocked", "gcc -O2 $W/waits.c", "hung"},
                                         Workload{"Generated", "gcc -O2 $W/stand_in_jit.c", "silent 600"}),
                         [](const auto& workload) { return workload.param.name; });

}  // namespace
}  // namespace prof::test
