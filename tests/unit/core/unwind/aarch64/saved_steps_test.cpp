// Samples that were taken on an arm64 kernel, walked on whichever CPU this is. See tests/fixtures/save_steps.
#include "tests/support/saved_steps.h"

#include <gtest/gtest.h>

#include "core/unwind/unwinder.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

class SavedAarch64 : public testing::TestWithParam<std::string> {};

TEST_P(SavedAarch64, EveryWalkFindsTheTrueCallers) {
  const Sandbox box;
  box.must("tar -xf $SOURCE/tests/fixtures/aarch64-steps.tar.xz");
  const SavedSteps saved = SavedSteps::parse(as_bytes(box.read(GetParam() + ".steps")));
  const Module module{.elf = ElfFile::open(box.path(GetParam()))};
  AddressSpace space;
  space.add({saved.code, &module, saved.bias});
  const Architecture& cpu = *architecture_for(module.elf->machine());
  Unwinder unwinder(cpu);
  Walk walk;
  ASSERT_GT(saved.samples.size(), 400U);
  for (const SavedSteps::Sample& sample : saved.samples) {
    const Registers registers = sampled_registers(cpu, sample.registers);
    unwinder.walk({space}, registers, StackMemory({registers.get(cpu.stack_pointer).value_or(0)}, sample.stack, false),
                  walk);
    ByteReader callers(sample.callers);
    const uint64_t address = walk.frames.front().pc.value - saved.bias;
    ASSERT_EQ(walk.frames.size() - 1, sample.callers.size() / 8) << std::hex << address;
    for (const Frame& frame : std::span(walk.frames).subspan(1))
      ASSERT_EQ(frame.pc.value, callers.u64()) << std::hex << address;
  }
}

INSTANTIATE_TEST_SUITE_P(Builds, SavedAarch64,
                         testing::Values("gcc", "clang", "signed", "signed-debug-frame", "no-cfi", "stripped"));

}  // namespace
}  // namespace prof::test
