// Turns events into a Recording: follows the processes, and walks each sample's stack.
#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "core/process/process_table.h"
#include "core/profile/recording.h"
#include "core/record/accounts.h"
#include "core/record/heap_book.h"
#include "core/record/stitch_review.h"
#include "core/record/wait_stacks.h"
#include "core/unwind/jit_watcher.h"
#include "core/unwind/stitch/stitcher.h"

namespace prof {

/// It needs no kernel, so saved events can be replayed through it. The unwinding thread owns it, except where noted.
class Collector {
 public:
  struct Options {
    bool stitch = true;
    /// Told of each file when a stack first passes through it, and with null of the first kernel frame.
    std::function<void(const Module*)> on_first_use;
    HeapBook* heap = nullptr;  ///< Where allocations go.
    bool has_waits = false;
    bool is_live = true;  ///< If not, the processes are long gone, and their pids may be others'.
  };

  /// Running totals, which any thread may read.
  struct Progress {
    std::atomic<int64_t> samples;
    std::atomic<int64_t> whole;
    std::atomic<int64_t> lost;
    std::atomic<int64_t> tasks_ended;
    /// The time of the latest sample that needed the live process in a way that its record does not give away.
    std::atomic<Nanoseconds> needed_process;
    /// The time of the latest of a run of samples that needed the live stack within a millisecond or two.
    std::atomic<Nanoseconds> needed_haste;
  };

  Collector(const Architecture& architecture, ModuleTable& modules, JitWatcher& jit, Options options);

  /// Announces a process that the recording is of. One that is already running is read from /proc.
  void add_root(int32_t pid, bool is_running);
  /// Announces that it is of a cgroup or the machine. Their processes are read from /proc when they first do anything.
  void add_scope(std::string name, std::span<const int32_t> members) {
    accounts_.add_root(0, std::move(name));
    for (const int32_t pid : members) processes_.note_name(pid);
  }
  void take(std::span<const Event> events);
  /// Walks a sample without recording it. The result lasts until the next call.
  const Walk& try_walk(const SampleEvent& sample);
  /// Walks the samples that were waiting for a runtime's unwinding records. Call it when the JIT files have been read.
  void retry_deferred();
  /// Given the kernel's count of events under each root, adds [unsampled] where over 1% of those since the last call is
  /// in no sample. Returns how many of them the recording stands for.
  int64_t account_for(const std::map<int32_t, int64_t>& totals, int64_t period);
  /// A copy of the recording as that would leave it, with the same result in `counted`. Nothing is settled.
  Recording preview(const std::map<int32_t, int64_t>& totals, int64_t period, int64_t& counted) const;
  /// While it is paused it follows the processes, and counts nothing.
  void set_paused(bool is_paused) { is_paused_ = is_paused; }

  struct Period {
    Recording recording;
    Nanoseconds start = 0;  ///< It has no earlier sample.
    /// The files that neither it nor any later period can need.
    std::vector<std::unique_ptr<Module>> released;
  };
  /// Hands over what has been recorded, and starts afresh. Call it when the JIT files have been read.
  Period end_period(Nanoseconds collected_until);

  const std::string& name_of_root(int32_t pid) { return accounts_.name_of_root(pid); }
  const Recording& recording() const { return recording_; }
  const ProcessTable& processes() const { return processes_; }
  const Progress& progress() const { return progress_; }

 private:
  /// A sample whose walk ended in generated code. Runtimes flush their records seconds late.
  struct Deferred {
    SampleEvent sample;
    std::vector<uint8_t> bytes;  ///< What the sample's spans point to.
    Nanoseconds time = 0;
    uint32_t thread = 0;
    uint32_t image = 0;
    AddressSpace space;
    Walk first_walk;  ///< With mappings in `space`.
  };

  void handle(const SampleEvent& sample, Nanoseconds time);
  void handle(const LossEvent& loss, Nanoseconds time);
  void handle(const ReleaseEvent& release, Nanoseconds time) { options_.heap->ledger().release(release, time); }
  void handle(const HeapLossEvent& losses, Nanoseconds time) { options_.heap->note_losses(losses, time); }
  void handle(const WaitEvent& wait, Nanoseconds time);
  void handle(const SwitchEvent& /*change*/, Nanoseconds /*time*/) {}
  void handle(const MapEvent& mapping, Nanoseconds time);
  void handle(const ForkEvent& fork, Nanoseconds time);
  void handle(const NameEvent& name, Nanoseconds time);
  void handle(const ExitEvent& exit, Nanoseconds time);

  void walk_user_stack(const SampleEvent& sample, Nanoseconds time, Process& process);
  void stitch(const SampleEvent& sample, Stitcher::Sample walked);
  void record_allocation(const SampleEvent& sample, Nanoseconds time, const Process& process,
                         const std::string& thread);
  void add_kernel_frames(Bytes addresses);
  RawFrame raw_frame(const Frame& frame, uint32_t image);
  bool defer(const SampleEvent& sample, Nanoseconds time, uint32_t thread, const Process& process);
  uint32_t label_of(const Process& process, int32_t tid, Process::Thread& thread);
  void take_callers(const SampleEvent& sample, const Process& process);
  /// Returns the tally.
  uint32_t record_walk(const SampleEvent& sample, Nanoseconds time, uint32_t thread, uint32_t image);
  bool record_without_process(const SampleEvent& sample);
  uint32_t label_of_process(int32_t pid, const std::string& name);
  void carry_threads_over(const Recording& ended, Nanoseconds time);
  std::vector<std::unique_ptr<Module>> release_modules(const Recording& ended);
  void forget_threads(const Process& process);

  const Architecture& architecture_;
  ModuleTable& modules_;
  JitWatcher& jit_;
  Options options_;
  ProcessTable processes_;
  Unwinder unwinder_;
  Stitcher stitcher_{unwinder_};
  StitchReview review_;
  int64_t last_in_need_ = INT32_MIN;  ///< The number of the latest sample whose age mattered.
  Recording recording_;
  Progress progress_;
  Accounts accounts_;
  WaitStacks wait_stacks_;
  bool is_paused_ = false;

  Nanoseconds period_start_ = 0;
  std::map<std::pair<int32_t, std::string>, uint32_t> remark_threads_;
  std::vector<bool> used_modules_;
  bool used_kernel_ = false;
  std::deque<Deferred> deferred_;
  size_t deferred_bytes_ = 0;
  Walk walk_;
  std::optional<Join> join_;  ///< If that is stitched.
  std::vector<RawFrame> stack_;
};

}  // namespace prof
