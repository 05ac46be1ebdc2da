#include "core/source/perf/records/stack_trimmer.h"

#include <elf.h>
#include <gtest/gtest.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "core/machine/architecture.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

/// What is left of a snapshot that starts at `stack_pointer`.
size_t trimmed_from(StackTrimmer& trimmer, uint64_t stack_pointer, int32_t tid, size_t size) {
  const std::array<uint64_t, 2> registers{0, stack_pointer};
  const std::vector<uint8_t> stack(size);
  const Snapshot snapshot{.registers = {reinterpret_cast<const uint8_t*>(registers.data()), sizeof registers},
                          .stack = stack};
  Event event{0, SampleEvent{.pid = getpid(), .tid = tid, .user = snapshot}};
  trimmer.apply(event);
  return snapshot_of(event)->stack.size();
}

/// Of one of 4 KiB that starts `depth` bytes below this process's first frame.
size_t trimmed_size(StackTrimmer& trimmer, int64_t depth, int32_t tid = getpid()) {
  return trimmed_from(trimmer, first_stack_pointer(getpid()) - static_cast<uint64_t>(depth), tid, 4096);
}

TEST(StackTrimmer, DoesNotTakeAProgramsOwnListOfFutexesForTheEndOfItsStack) {
  std::thread([] {
    robust_list_head list{{&list.list}};
    ASSERT_EQ(syscall(SYS_set_robust_list, &list, sizeof list), 0);
    StackTrimmer trimmer(1);
    for (int sample = 0; sample < 20; ++sample)
      EXPECT_EQ(trimmed_from(trimmer, reinterpret_cast<uint64_t>(&list) - 100, gettid(), 4096), 4096U);
    syscall(SYS_set_robust_list, nullptr, sizeof list);
  }).join();
}

TEST(StackTrimmer, CutsAnotherThreadsSnapshotAtTheEndOfItsStack) {
  if (host_architecture().elf_machine != EM_X86_64) GTEST_SKIP() << "the thread's record cannot be recognised";
  std::thread([] {
    pthread_attr_t attributes;
    void* bottom = nullptr;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    const auto here = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
    const uint64_t to_end = reinterpret_cast<uint64_t>(bottom) + size - here;
    StackTrimmer trimmer(1);
    for (int sample = 0; sample < 20; ++sample) trimmed_from(trimmer, here, gettid(), 2 * to_end);
    const size_t left = trimmed_from(trimmer, here, gettid(), 2 * to_end);
    EXPECT_LE(left, to_end);
    EXPECT_GE(left, pthread_self() - here);
    EXPECT_EQ(trimmed_from(trimmer, here - 4 * to_end, gettid(), 2 * to_end), 2 * to_end);
    Event birth{0, ForkEvent{.pid = getpid(), .tid = gettid()}};
    trimmer.apply(birth);
    EXPECT_EQ(trimmed_from(trimmer, here, gettid(), 2 * to_end), 2 * to_end);
  }).join();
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
