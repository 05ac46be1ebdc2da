// The sources of a live recording's events, stacked as its plan says and set on its target.
#pragma once

#include "core/heap/heap_source.h"
#include "core/process/target.h"
#include "core/record/cut_request.h"
#include "core/record/plan.h"
#include "core/source/arrivals.h"
#include "core/source/ptrace/interpreter_stops.h"

namespace prof {

class Pipeline;

/// Once it has been aimed it is the reader's, except where noted.
class Sources {
 public:
  /// `ring` is null unless the target gets the heap shim. The arguments must outlive this. Throws Error.
  Sources(const Plan& plan, const Target& target, HeapRing* ring, ModuleTable& modules, Warnings& warnings);

  /// Starts sampling, and tells `pipeline` of what. Throws Error.
  void aim(Pipeline& pipeline);
  /// The main thread calls it, with what lets the command run.
  void start_command(absl::FunctionRef<void()> start);
  EventSource& events() { return waits_ ? *waits_ : heap_ ? *heap_ : *samples(); }
  /// Call it with each of them.
  void watch(const Event& event);
  void set_paused(bool is_paused);
  /// Adds the kernel's counts to a request, and pauses or resumes if it says so.
  void measure(CutRequest& request);
  /// The sum of those counts, if it is due to be read again.
  std::optional<CountEvent> count();

  // Any thread may call these.
  Nanoseconds interval() const { return traits_.interval; }
  bool all_exited() const { return sampler_ ? sampler_->all_exited() : heap_->all_exited(); }
  /// Of a command that has exited.
  bool has_survivors() const { return sampler_ && !sampler_->all_exited(); }
  /// See StackResolver. Empty unless BPF copies the stacks.
  std::function<void(size_t)> listener_for_cuts() const;
  /// Says how a cut's samples were taken.
  void describe(Profile& profile) const;

 private:
  /// Null if there is no sampler.
  EventSource* samples() {
    return arrivals_ ? arrivals_.get() : stops_ ? static_cast<EventSource*>(stops_.get()) : sampler_.get();
  }
  void enter(std::span<const int32_t> pids);
  std::string explain_lack_of_frames() const;

  const Plan& plan_;
  const Target& target_;
  Warnings& warnings_;
  std::unique_ptr<Injection> injection_;  ///< Null unless a process is to get the agent.
  std::unique_ptr<Copier> copier_;        ///< Null unless the sampler is BPF.
  Recipes recipes_;
  std::unique_ptr<Sampler> sampler_;  ///< Null only for a heap profile where perf_event is refused.
  Sampler::Traits traits_{.interval = kMillisecond};
  std::unique_ptr<InterpreterStops> stops_;
  std::unique_ptr<Arrivals> arrivals_;
  std::unique_ptr<HeapSource> heap_;
  std::unique_ptr<EventSource> waits_;
  bool has_paused_ = false;
  bool has_ended_a_period_ = false;
  Nanoseconds exit_time_ = 0;
  int64_t last_count_ = 0;
  Nanoseconds next_reading_ = 0;
  bool has_only_sampled_ = false;     ///< Since the last reading.
  Nanoseconds throttled_before_ = 0;  ///< This period.
};

}  // namespace prof
