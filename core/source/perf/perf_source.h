// Samples threads and all their descendants, or all that runs in a cgroup or on the machine, through perf_event.
#pragma once

#include <poll.h>

#include <map>
#include <optional>

#include "core/base/warnings.h"
#include "core/source/bpf/copier.h"
#include "core/source/perf/churn.h"
#include "core/source/perf/counter_set.h"
#include "core/source/perf/event_attributes.h"
#include "core/source/perf/records/record_stream.h"
#include "core/source/perf/records/stack_trimmer.h"
#include "core/source/perf/rings/ring_set.h"
#include "core/source/sampler.h"

namespace prof {

/// For a program on which the kernel ends sampling.
std::string setuid_warning(std::string_view name);

class PerfSource final : public Sampler {
 public:
  /// With a `copier`, which must outlive this, the stacks are that one's work and not the kernel's. Throws Error if
  /// perf_event cannot be used.
  PerfSource(const SamplingOptions& options, ModuleTable& modules, Warnings& warnings, Copier* copier = nullptr);

  void follow_from_exec(int32_t pid) override;
  void attach(std::span<const int32_t> pids, bool needs_all) override;
  void watch(const Scope& scope) override;

  void wait(Nanoseconds timeout) override;
  void wake() override;
  void drain(Sink& sink) override;
  void finish(Sink& sink) override;

  bool all_exited() const override;
  Traits traits() const override;
  std::map<int32_t, int64_t> totals() const override;

 private:
  void look_for_wakes();
  void size_rings(const SamplingOptions& options);
  void open_stream(const SamplingOptions& options, ModuleTable& modules);
  /// Returns 0, or the error.
  int open_chunk_output(const MappedRing& ring);
  void restore_chunk_outputs();
  using Opener = std::function<Descriptor(const perf_event_attr& attributes, int cpu)>;
  /// Opens the events of one thread or scope on every CPU that can have them and is not watched. Returns 0, or the
  /// error that stopped it.
  int open_counters(int32_t pid, const perf_event_attr& attributes, const Opener& open);
  bool open_thread(int32_t pid, int32_t tid, const perf_event_attr& attributes);
  static void connect(const Counter& counter);
  void open_all_threads(int32_t pid);
  void retire_counters();
  int watch_new_cpus();
  void follow_cpus();

  void deliver(Event&& event, Sink& sink);
  void adapt_rate();
  void warn_of_other_cpus(int32_t pid);
  void warn_of_shared_counters();

  Warnings& warnings_;
  Copier* copier_;
  EventAttributes events_;
  std::optional<RecordStream> stream_;
  std::optional<StackTrimmer> trimmer_;
  Descriptor wake_probe_;  ///< To close a tracepoint's last event takes tens of milliseconds.
  std::vector<MappedRing> rings_;
  std::vector<MappedRing> waker_rings_;
  bool has_small_rings_ = false;
  CounterSet counters_;
  bool is_attach_ = false;
  size_t threads_attached_ = 0;
  Nanoseconds retired_at_ = now();
  const Scope* scope_ = nullptr;
  std::set<int> watched_;  ///< The CPUs that have the scope's events.
  std::set<int> running_;  ///< When last looked at.
  Nanoseconds next_look_ = 0;
  Nanoseconds next_restoring_ = 0;
  Descriptor wake_;
  std::vector<pollfd> polled_;

  Nanoseconds warned_of_throttling_ = 0;
  Churn churn_;
  bool is_boosted_ = false;
  int switchings_left_ = 0;
  std::map<int32_t, int64_t> counted_before_;  ///< By pid, what the counters held before they had rings, less the
                                               ///< counts of those that have been retired.
};

}  // namespace prof
