// Samples threads and all their descendants through perf_event.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <poll.h>

#include <map>
#include <optional>

#include "core/base/mapped_region.h"
#include "core/base/warnings.h"
#include "core/perf/event_kinds.h"
#include "core/perf/record_decoder.h"

namespace prof {

struct SamplingOptions {
  const EventKind* event = event_kinds().data();
  int64_t frequency = 999;
  std::optional<int64_t> period;  ///< Events per sample, in place of a frequency.
  std::optional<uint32_t> stack_size;
  uint64_t register_mask = 0;
};

/// Set it up on one thread; from then on it is the reader's, except where noted.
class PerfSource final : public EventSource {
 public:
  /// Throws Error if perf_event cannot be used.
  PerfSource(const SamplingOptions& options, ModuleTable& modules, Warnings& warnings);

  /// Samples `pid`, which has one thread, from its next exec on.
  void follow_from_exec(int32_t pid);
  /// Samples every thread of the running processes, each exactly once.
  void attach(std::span<const int32_t> pids);

  void wait(Nanoseconds timeout) override;
  void wake() override;
  void drain(Sink& sink) override;
  void finish(Sink& sink) override;

  // Any thread may call these.
  /// Whether every thread that was sampled, or was started by one, has exited.
  bool all_exited() const;
  int64_t frequency() const { return frequency_; }  ///< 0 if sampling by period.
  int64_t period() const { return attributes_.freq != 0 ? 0 : static_cast<int64_t>(attributes_.sample_period); }
  uint32_t stack_size() const { return attributes_.sample_stack_user; }
  bool samples_kernel() const { return attributes_.exclude_kernel == 0; }

  /// After finish(): the events counted in each followed process and its descendants, sampled or not.
  const std::map<int32_t, int64_t>& totals() const { return totals_; }

 private:
  struct Buffer {
    int cpu = 0;
    Descriptor owner;
    MappedRegion memory;
  };
  struct Counter {
    Descriptor event;
    int32_t pid = 0;
    int ring = -1;  ///< The descriptor of its CPU's Buffer.
  };

  void choose_rate(const SamplingOptions& options, Warnings& warnings);
  void drop_unavailable_features(int cpu);
  bool map_rings(const std::vector<int>& cpus, size_t size);
  bool open_thread(int32_t pid, int32_t tid, const perf_event_attr& attributes);
  static void connect(const Counter& counter);
  void open_all_threads(int32_t pid);
  bool is_duplicate(const RecordView& record, size_t ring);

  perf_event_attr attributes_{};
  int64_t frequency_ = 0;
  std::optional<RecordDecoder> decoder_;
  std::vector<Buffer> buffers_;
  std::vector<Ring> rings_;
  std::vector<Counter> counters_;
  Descriptor wake_;
  std::vector<pollfd> polled_;

  /// A thread born during an attach may both inherit an event and be given one. Only the first to speak is heard.
  absl::flat_hash_map<std::pair<int32_t, size_t>, uint64_t> event_of_thread_;
  absl::flat_hash_map<uint64_t, int32_t> pid_of_event_;  ///< Filled only by an attach.
  int64_t reported_losses_ = 0;
  std::map<int32_t, int64_t> totals_;
};

}  // namespace prof
