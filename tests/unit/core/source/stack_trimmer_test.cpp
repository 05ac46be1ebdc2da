#include "core/source/perf/records/stack_trimmer.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "core/process/procfs.h"

namespace prof {
namespace {

/// What is left of a snapshot of 4 KiB that starts `depth` bytes below this process's first frame.
size_t trimmed_size(StackTrimmer& trimmer, int64_t depth, int32_t tid = getpid()) {
  const std::array<uint64_t, 2> registers{0, first_stack_pointer(getpid()) - static_cast<uint64_t>(depth)};
  const std::vector<uint8_t> stack(4096);
  const Snapshot snapshot{.registers = {reinterpret_cast<const uint8_t*>(registers.data()), sizeof registers},
                          .stack = stack};
  Event event{0, SampleEvent{.pid = getpid(), .tid = tid, .user = snapshot}};
  trimmer.apply(event);
  return snapshot_of(event)->stack.size();
}

TEST(StackTrimmer, CutsOnlyWhatLiesAboveTheFirstFrameOfTheCurrentProgram) {
  StackTrimmer trimmer(1);
  for (int sample = 0; sample < 20; ++sample) trimmed_size(trimmer, 1000);
  EXPECT_EQ(trimmed_size(trimmer, 1000), 1064U);
  for (const int64_t depth : {4090, 100'000, -8}) EXPECT_EQ(trimmed_size(trimmer, depth), 4096U) << depth;
  EXPECT_EQ(trimmed_size(trimmer, 1000, getpid() + 1), 4096U);
  Event exec{0, NameEvent{getpid(), getpid(), "other", true}};
  trimmer.apply(exec);
  EXPECT_EQ(trimmed_size(trimmer, 1000), 4096U);
}

}  // namespace
}  // namespace prof
