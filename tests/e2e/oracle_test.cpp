// The unwinder against two independent sources of truth.
#include <fmt/format.h>

#include "core/unwind/unwinder.h"
#include "tests/e2e/recording_test.h"
#include "tests/support/dwfl_walker.h"
#include "tests/support/step_oracle.h"

namespace prof::test {
namespace {

struct Build {
  const char* name;
  const char* command;
  int64_t fewest_steps = 50'000;
};

class SingleStep : public RecordingTest, public testing::WithParamInterface<Build> {};

TEST_P(SingleStep, NoFrameIsWrongAtAnyInstruction) {
  must(std::string("build() { \"$@\" $W/stepped.c -o app; }; ") + GetParam().command);
  const StepTally tally = step_and_walk(path("app"));
  const double incomplete = 100.0 * static_cast<double>(tally.incomplete) / static_cast<double>(tally.steps);
  fmt::print("{}: {} steps, {} wrong, {:.3f}% incomplete\n{}", GetParam().name, tally.steps, tally.wrong, incomplete,
             tally.examples);
  EXPECT_GE(tally.steps, GetParam().fewest_steps);
  EXPECT_EQ(tally.wrong, 0);
  EXPECT_EQ(tally.misread, 0);
  EXPECT_LT(incomplete, 0.5);
}

const auto kByName = [](const auto& parameter) { return parameter.param.name; };

INSTANTIATE_TEST_SUITE_P(WithCfi, SingleStep,
                         testing::Values(Build{"GccO0", "build gcc -O0"}, Build{"GccO2", "build gcc -O2"},
                                         Build{"GccO2Gold", "build gcc -O2 -fuse-ld=gold"},
                                         Build{"GccHardened", "build gcc -O2 $HARDENED -fomit-frame-pointer"},
                                         Build{"GccHardenedDebugFrame", "build gcc -O2 $HARDENED -g $NO_CFI"},
                                         Build{"ClangO0", "build clang -O0"},
                                         Build{"ClangHardened", "build clang -O2 $HARDENED -fomit-frame-pointer"},
                                         Build{"ClangO2Lld", "build clang -O2 -fuse-ld=lld"},
                                         Build{"GccStatic", "build gcc -O2 -static $HARDENED", 30'000}),
                         kByName);

// libc keeps its CFI in all but the last two of these.
INSTANTIATE_TEST_SUITE_P(
    WithoutCfi, SingleStep,
    testing::Values(Build{"GccO0", "build gcc -O0 $NO_CFI"}, Build{"GccO2", "build gcc -O2 $NO_CFI"},
                    Build{"GccO2FramePointers", "build gcc -O2 $NO_CFI -fno-omit-frame-pointer"},
                    Build{"GccHardenedStripped", "build gcc -O2 $HARDENED $NO_CFI -fomit-frame-pointer -s"},
                    Build{"ClangO2", "build clang -O2 $NO_CFI"}, Build{"GccO2Stripped", "build gcc -O2 $NO_CFI -s"},
                    Build{"ClangO0Stripped", "build clang -O0 $NO_CFI -s"},
                    Build{"NoneAtAll",
                          "build gcc -O2 -static; objcopy -R .eh_frame_hdr --rename-section .eh_frame=.hidden app",
                          30'000},
                    Build{"Musl", "build musl-gcc -O2 $NO_CFI -static -Wl,-S", 30'000}),
    kByName);

using Libdw = RecordingTest;

TEST_F(Libdw, AgreesOnEveryStackThatBothWalkByCfi) {
  const std::string compiler = must("g++ -E $W/word_count.cpp -o in.ii; printf %s $(g++ -print-prog-name=cc1plus)").out;
  const SavedRun run({compiler, "-quiet", "-O0", path("in.ii"), "-o", "/dev/null"});
  DwflWalker dwfl(run.space);
  Unwinder unwinder(host_architecture());
  Walk walk;
  std::vector<ProcessAddress> expected;
  size_t compared = 0;
  for (const SavedRun::Sample& sample : run.samples) {
    unwinder.walk({run.space}, sample.registers, StackMemory(sample.stack_pointer, sample.stack, false), walk);
    // Where there is no CFI, libdw guesses.
    const auto by_cfi = [](const Frame& frame) { return frame.rule->origin == Rule::Origin::kTable; };
    if (!dwfl.walk(sample, expected) || !std::ranges::all_of(walk.frames, by_cfi) || walk.end != WalkEnd::kWhole)
      continue;
    // libdw stops quietly when it meets a register that an epilogue has popped.
    ASSERT_LE(expected.size(), walk.frames.size());
    ASSERT_TRUE(std::ranges::equal(std::span(walk.frames).first(expected.size()), expected, {}, &Frame::pc))
        << std::hex << walk.frames.front().mapping->module->path << "+"
        << walk.frames.front().mapping->to_elf(walk.frames.front().pc).value;
    compared += expected.size() == walk.frames.size() ? 1U : 0U;
  }
  EXPECT_GT(compared, std::max<size_t>(200, run.samples.size() * 8 / 10));
}

}  // namespace
}  // namespace prof::test
