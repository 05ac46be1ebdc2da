// Samples threads and all their descendants, or all that runs in a cgroup or on the machine, through perf_event.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <poll.h>

#include <map>
#include <mutex>
#include <optional>

#include "core/base/mapped_region.h"
#include "core/base/warnings.h"
#include "core/perf/counter_set.h"
#include "core/perf/event_kinds.h"
#include "core/perf/record_decoder.h"
#include "core/perf/stack_trimmer.h"
#include "core/process/sampler.h"

namespace prof {

struct SamplingOptions {
  const EventKind* event = event_kinds().data();
  int64_t frequency = 999;
  std::optional<int64_t> period;  ///< Events per sample, in place of a frequency.
  std::optional<uint32_t> stack_size;
  uint64_t register_mask = 0;
  std::optional<size_t> stack_pointer_word;  ///< Its place among those registers. Without it no snapshot is trimmed.
  bool reports_switches = false;
};

/// For a program on which the kernel ends sampling.
std::string setuid_warning(std::string_view name);

class PerfSource final : public Sampler {
 public:
  /// Throws Error if perf_event cannot be used.
  PerfSource(const SamplingOptions& options, ModuleTable& modules, Warnings& warnings);

  void follow_from_exec(int32_t pid) override;
  void attach(std::span<const int32_t> pids, bool needs_all) override;
  void watch(const Scope& scope) override;

  void wait(Nanoseconds timeout) override;
  void wake() override;
  void drain(Sink& sink) override;
  void finish(Sink& sink) override;

  bool all_exited() const override;
  int64_t frequency() const override { return frequency_; }
  int64_t period() const override {
    return attributes_.freq != 0 ? 0 : static_cast<int64_t>(attributes_.sample_period);
  }
  uint32_t stack_size() const override { return attributes_.sample_stack_user; }
  bool samples_kernel() const override { return attributes_.exclude_kernel == 0; }
  std::map<int32_t, int64_t> totals() const override;

 private:
  struct Buffer {
    int cpu = 0;
    Descriptor owner;
    MappedRegion memory;
  };

  void choose_rate(const SamplingOptions& options, Warnings& warnings);
  void drop_unavailable_features(int cpu);
  bool map_rings(const std::vector<int>& cpus, size_t size);
  using Opener = std::function<Descriptor(const perf_event_attr& attributes, int cpu)>;
  /// Opens the events of one thread or scope on every CPU. Returns 0, or the error that stopped it.
  int open_counters(int32_t pid, const perf_event_attr& attributes, const Opener& open);
  bool open_thread(int32_t pid, int32_t tid, const perf_event_attr& attributes);
  static void connect(const Counter& counter);
  void open_all_threads(int32_t pid);
  bool is_duplicate(const RecordView& record, size_t ring);

  void deliver(Event&& event, Sink& sink);

  Warnings& warnings_;
  perf_event_attr attributes_{};
  int64_t frequency_ = 0;
  std::optional<RecordDecoder> decoder_;
  std::optional<StackTrimmer> trimmer_;
  std::vector<Buffer> buffers_;
  std::vector<Ring> rings_;
  CounterSet counters_;
  int32_t first_pid_ = 0;
  bool has_scope_ = false;
  Descriptor wake_;
  std::vector<pollfd> polled_;

  /// A thread born during an attach may both inherit an event and be given one. Only the first to speak is heard.
  absl::flat_hash_map<std::pair<int32_t, size_t>, uint64_t> event_of_thread_;
  absl::flat_hash_map<uint64_t, int32_t> pid_of_event_;  ///< Filled only by an attach.
  absl::flat_hash_set<uint64_t> switch_events_;          ///< Those that sample a thread as it leaves a CPU.
  int64_t reported_losses_ = 0;
  mutable std::mutex mutex_;
  /// By pid, what the counters hold that is not to count: from before the rings, or twice. Guarded by `mutex_`.
  std::map<int32_t, int64_t> surplus_;
};

}  // namespace prof
