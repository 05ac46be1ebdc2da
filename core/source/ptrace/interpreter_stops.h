// Where BPF is not to be had, samples an interpreter's threads by stopping those that are running.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/base/warnings.h"
#include "core/source/held_sample.h"
#include "core/source/ptrace/tracer.h"
#include "core/source/recipes.h"
#include "core/source/thread_capture.h"

namespace prof {

/// The kernel's samples of such a thread only say that it runs, and for how long. Their weight is owed to it until a
/// tick finds it running its own code, so a thread that sleeps costs nothing. All other events pass through.
class InterpreterStops final : public EventSource, EventSource::Sink {
 public:
  static constexpr int64_t kDefaultFrequency = 149;

  struct Options {
    int64_t frequency = kDefaultFrequency;
    Nanoseconds period = 0;  ///< What a sample of the source weighs.
    /// Asked once for each program, before its first stop.
    std::function<bool(int32_t pid)> may_stop;
  };

  /// The references must outlive it.
  InterpreterStops(EventSource& source, Options options, Recipes& recipes, Warnings& warnings)
      : source_(source), options_(std::move(options)), recipes_(recipes), warnings_(warnings) {}

  void wait(Nanoseconds timeout) override;
  void wake() override { source_.wake(); }
  void drain(EventSource::Sink& sink) override;
  void flush(EventSource::Sink& sink) override;
  void finish(EventSource::Sink& sink) override;

  /// Any thread may call it.
  bool has_stopped() const { return has_stopped_; }
  /// Likewise: the share of the interpreters' samples that no stop has stood for.
  double unstopped_share() const {
    return static_cast<double>(unstopped_) / static_cast<double>(std::max<int64_t>(paid_, 1));
  }
  int64_t frequency() const { return options_.frequency; }
  void set_paused(bool is_paused) { is_paused_ = is_paused; }

 private:
  struct Thread {
    int32_t pid = 0;
    Nanoseconds owed = 0;
    Nanoseconds owed_since = 0;
    bool has_been_stopped = false;
    /// Its latest stop, or else a sample of the kernel's. It gets what is still owed when no stop can be waited for.
    std::optional<HeldSample> latest;
    int refusals = 0;  ///< In a row.
  };

  void take(Event&& event) override;
  bool withhold(const SampleEvent& sample, Nanoseconds time);
  void pay(Thread& thread, Nanoseconds time, bool is_belated);
  void end_threads(int32_t pid, int32_t tid, Nanoseconds time);
  void place_stops(Nanoseconds until);
  void read_source(EventSource::Sink& sink, void (EventSource::*read)(EventSource::Sink&));
  void collect(int32_t tid, Nanoseconds patience);
  void try_to_stop(int32_t tid, Thread& thread);
  void tick();

  EventSource& source_;
  Options options_;
  Recipes& recipes_;
  Warnings& warnings_;
  EventSource::Sink* sink_ = nullptr;
  Tracer tracer_;
  ThreadCapture capture_;
  std::map<int32_t, Thread> threads_;
  std::set<int32_t> creditors_;  ///< The threads that are owed something.
  int32_t last_tried_ = 0;
  std::map<int32_t, bool> may_stop_;  ///< By pid.
  std::vector<HeldSample> stops_;     ///< Until the source's events have come up to their times.
  Nanoseconds next_tick_ = 0;
  Nanoseconds last_owed_ = INT64_MIN / 2;
  std::atomic<bool> has_stopped_ = false;
  std::atomic<int64_t> paid_ = 0;
  std::atomic<int64_t> unstopped_ = 0;
  bool is_paused_ = false;
};

}  // namespace prof
