// Samples where perf_event is refused: at each tick it stops the threads that are running, one at a time.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "core/base/warnings.h"
#include "core/source/polled_processes.h"
#include "core/source/ptrace/libunwind_walker.h"
#include "core/source/ptrace/thread_status.h"
#include "core/source/ptrace/tracer.h"
#include "core/source/recipes.h"
#include "core/source/sampler.h"

namespace prof {

class PtraceSource final : public Sampler {
 public:
  /// A stop costs the target far more than a sample of perf_event's.
  static constexpr int64_t kDefaultFrequency = 249;

  struct Options {
    int64_t frequency = kDefaultFrequency;
    uint32_t stack_size = ThreadCapture::kStackLimit;
    bool uses_libunwind = false;
    bool reports_switches = false;
    Recipes* recipes = nullptr;
    /// Asked once for each program, before its first stop. May be empty.
    std::function<bool(int32_t pid)> may_stop;
  };

  PtraceSource(Options options, ModuleTable& modules, Warnings& warnings);

  void follow_from_exec(int32_t pid) override;
  void attach(std::span<const int32_t> pids, bool needs_all) override;
  void watch(const Scope& scope) override;
  void wait(Nanoseconds timeout) override;
  void wake() override;
  void drain(Sink& sink) override;
  void finish(Sink& sink) override;

  bool all_exited() const override { return all_exited_; }
  Traits traits() const override {
    return {.name = "ptrace",
            .frequency = options_.frequency,
            .period = period(),
            .interval = period(),
            .stack_size = options_.stack_size,
            .stops_threads = true};
  }
  std::map<int32_t, int64_t> totals() const override { return totals_; }
  void set_paused(bool is_paused) override { is_paused_ = is_paused; }

 private:
  struct Followed {
    int32_t root = 0;
    std::optional<std::array<uint64_t, 3>> layout;
    bool is_held = false;  ///< It is still prof's own copy, waiting to exec.
    std::optional<bool> may_stop;
    uint64_t mapped_bytes = 0;
    Nanoseconds mappings_read = 0;
    Nanoseconds mappings_cost = 0;
    Nanoseconds own_cpu = 0;  ///< As much of it as is in the totals.
    Nanoseconds reaped_cpu = 0;
    Nanoseconds earlier_cpu = 0;  ///< From before the attach.
  };
  struct Thread {
    int32_t pid = 0;
    ThreadTimes times;                ///< At the latest look.
    Nanoseconds unshared = 0;         ///< CPU time that is in no sample yet.
    Nanoseconds unreported_wait = 0;  ///< For a CPU.
    int refusals = 0;                 ///< In a row.
    bool is_out = false;
    std::array<uint64_t, 3> layout{};  ///< At the latest look.
  };

  Nanoseconds period() const { return kSecond / options_.frequency; }
  void discover(Sink& sink);
  void note_reaped_children();
  bool may_stop(int32_t tid, const Thread& thread, const ThreadStatus& status);
  void visit(int32_t tid, Thread& thread, Sink& sink);
  void note_cpu(int32_t tid, Thread& thread, const ThreadStatus& status);
  void keep_up_with(int32_t pid, const ThreadStatus& status, Sink& sink);
  void collect(int32_t tid, Nanoseconds patience, Sink& sink);

  Options options_;
  Warnings& warnings_;
  PolledProcesses polled_;
  Tracer tracer_;
  std::optional<LibunwindWalker> libunwind_;
  ThreadCapture capture_;
  std::map<int32_t, Followed> processes_;
  std::map<int32_t, Thread> threads_;
  std::set<int32_t> older_;  ///< Children that were there before the attach.
  std::map<int32_t, int64_t> totals_;
  /// For each root: the CPU time of reaped children, less that of the ended processes that were followed.
  std::map<int32_t, Nanoseconds> unseen_;

  Nanoseconds next_tick_ = 0;
  Nanoseconds next_discovery_ = 0;
  std::atomic<bool> all_exited_ = false;
  bool is_paused_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

}  // namespace prof
