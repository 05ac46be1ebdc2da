// Gets a stack out of whatever a sample has brought: a snapshot, the kernel's chain or another unwinder's walk.
#pragma once

#include "core/record/pacing.h"
#include "core/record/plan.h"
#include "core/record/raw_stack.h"
#include "core/unwind/stitch/stitcher.h"

namespace prof {

/// What it returns lasts until the next call. One thread at a time may use it.
class StackResolver {
 public:
  struct Listeners {
    /// Told of each file when a stack first passes through it, and with null of the first kernel frame.
    std::function<void(const Module*)> on_first_use;
    Pacing* pacing = nullptr;
    /// Told how much of a stack a sample had, if that was not enough. With this, no walk is stitched.
    std::function<void(size_t)> on_cut;
  };

  /// The references must outlive it.
  StackResolver(const Plan& plan, JitCode& jit, Listeners listeners)
      : plan_(plan), jit_(jit), listeners_(std::move(listeners)), unwinder_(*plan.architecture) {}

  // Each gives the program's part of the stack.
  const Walk& walk(const SampleEvent& sample, Nanoseconds time, Process& process);
  Walk& walk(const AllocationEvent& allocation, Nanoseconds time, Process& process);
  /// The thread has run on since, so nothing is stitched.
  const Walk& walk(const WakeEvent& wake, const Snapshot& snapshot, Nanoseconds time, Process& process);
  /// From the snapshot alone, with no look at the process.
  const Walk& walk_again(const Snapshot& snapshot, Nanoseconds time, const AddressSpace& space, uint32_t image);

  /// The latest walk, which was in `image`, under the kernel's frames.
  const RawStack& stack(Bytes kernel_frames, uint32_t image);
  /// For a sample whose process is not to be had.
  const RawStack& kernel_stack(const SampleEvent& sample);

  const SeamStatistics& seams() const { return stitcher_.statistics(); }
  void forget_thread(int32_t tid) { stitcher_.forget_thread(tid); }
  void forget_image(uint32_t image) { unwinder_.forget_image(image); }
  void save_rules() { unwinder_.save_rules(); }
  /// At the end of a period, before the modules go.
  void release(std::span<const std::shared_ptr<const Module>> modules);

 private:
  void start_walk();
  WalkTarget target_of(const Process& process, int32_t tid, Nanoseconds time, const Snapshot& snapshot);
  void follow(const ForeignWalk& foreign, const AddressSpace& space);
  /// `sample` is null for a walk that is not to be stitched.
  void follow(const Snapshot& snapshot, const WalkTarget& target, const SampleEvent* sample);
  void stitch(const SampleEvent& sample, const Snapshot& snapshot, Stitcher::Sample walked);
  void note_use(const Module* module);

  const Plan& plan_;
  JitCode& jit_;
  Listeners listeners_;
  Unwinder unwinder_;
  Stitcher stitcher_{unwinder_, listeners_.pacing != nullptr ? listeners_.pacing->longest_delay() : 0,
                     [] { return now(); }};
  int64_t samples_ = 0;
  std::vector<bool> is_used_;        ///< The kernel, and then each module by its id.
  RuntimeReader* reader_ = nullptr;  ///< Of the latest target.
  Walk walk_;
  RawStack stack_;
};

}  // namespace prof
