// Adds the time that threads spend off the CPU to another source's samples.
#pragma once

#include <map>

#include "core/process/scope.h"
#include "core/source/recipes.h"
#include "core/source/thread_capture.h"
#include "core/source/waits/run_delay.h"

namespace prof {

/// It turns the source's SwitchEvents into WaitEvents. Every wait is timed, but only some have a stack: the kernel may
/// give one as it begins, and at each tick the threads that are asleep are read. A wait with a stack stands for the
/// thread's others of about its length, so many short waits are never charged to a few long ones. Of the WakeEvents
/// it passes on those that end a wait with a stack.
class WaitSource final : public EventSource, EventSource::Sink {
 public:
  /// The threads of `running` count as waiting from now on, until they show otherwise. `scope` and `recipes` may be
  /// null, and must outlive this.
  WaitSource(EventSource& source, Nanoseconds tick, std::span<const int32_t> running, const Scope* scope,
             Recipes* recipes = nullptr, bool sees_wakes = false);

  void wait(Nanoseconds timeout) override;
  void wake() override { source_.wake(); }
  void drain(EventSource::Sink& sink) override;
  void flush(EventSource::Sink& sink) override;
  void finish(EventSource::Sink& sink) override;

 private:
  struct Wait {
    Nanoseconds began = 0;
    Nanoseconds counted_until = began;
    Nanoseconds next_look = 0;
    std::optional<uint8_t> kind;     ///< If its length does not tell.
    std::optional<Nanoseconds> cpu;  ///< The thread's CPU time, which stays the same for as long as it lasts.
    bool is_assumed = false;         ///< Nothing shows yet that the thread is off the CPU at all.
    std::optional<Nanoseconds> woken;
    bool was_ready = false;  ///< At the latest report.
    WaitEvent::Ending ending = WaitEvent::Ending::kUnknown;
  };
  /// The waits of one kind.
  struct Pool {
    Nanoseconds unreported = 0;
    Nanoseconds runnable = 0;  ///< The part of that in which the thread needed only a CPU.
    bool has_stack = false;
  };
  /// A thread's time, from a moment at which its CPU time was known.
  struct Stretch {
    Nanoseconds start = 0;
    std::optional<Nanoseconds> cpu;
    Nanoseconds waited = 0;
  };
  struct Thread {
    int32_t pid = 0;
    int32_t tid = 0;
    Stretch stretch;
    std::optional<Wait> wait;
    std::map<uint8_t, Pool> pools;
    uint8_t last_kind = WaitEvent::kPreempted;  ///< Of the latest sleep that had a stack.
    Nanoseconds unshared = 0;                   ///< Time that has been reported, but makes up no whole sample yet.
    Nanoseconds blind_cpu = 0;                  ///< What its samples have weighed since switches began to be lost.
    bool has_stack = false;                     ///< For the wait that is under way, or is about to begin.
    bool is_absent = false;                     ///< Its process was not in the scope at the latest roll call.
    std::optional<Nanoseconds> gone_by;         ///< When it was first missed in /proc.
    Nanoseconds last_sample = 0;
    Nanoseconds early_wake = 0;  ///< The latest that came while it was still on a CPU.
    uint64_t object = 0;         ///< Of its latest wait with a stack. See WakeEvent.
    RunDelay delay;
  };

  void take(Event&& event) override;
  void take(const SwitchEvent& change, Nanoseconds time);
  void take(const SampleEvent& sample, Nanoseconds time);
  void take(const LossEvent& loss, Nanoseconds time);
  void take(WakeEvent wake, Nanoseconds time);
  void end_threads(int32_t pid, int32_t tid, int32_t spared, Nanoseconds time);

  void charge(Thread& thread, Nanoseconds time, WaitEvent wait);
  void charge_pool(Thread& thread, Nanoseconds time, Pool& pool, WaitEvent wait);
  void count_wait(Thread& thread, Nanoseconds time, bool goes_on);
  void report_pools(Thread& thread, Nanoseconds time, bool is_last);
  void count_blind_spell(Thread& thread, Nanoseconds end);
  void end_blind_spell();

  void read_source(void (EventSource::*read)(EventSource::Sink&));
  void place_capture();
  void look_at(Thread& thread);
  void count_part_of_wait(Thread& thread, Nanoseconds time, bool is_last);
  void look(bool is_last);
  void call_roll(Nanoseconds time);
  void assume_waiting(int32_t pid, Nanoseconds time);
  Thread* find_or_add(int32_t pid, int32_t tid, Nanoseconds time);

  EventSource& source_;
  EventSource::Sink* sink_ = nullptr;
  Nanoseconds tick_;
  Nanoseconds next_look_ = now();
  Nanoseconds last_report_ = next_look_;
  const Scope* scope_;
  Recipes* recipes_;
  bool sees_wakes_;
  std::map<int32_t, Thread> threads_;
  /// With the time. A scope's events belong to CPUs, so they go on reporting a thread's switches after its exit.
  std::map<int32_t, Nanoseconds> exited_;
  ThreadCapture capture_;
  int32_t captured_ = 0;  ///< The thread in `capture_`, until the events have come up to its time.
  /// Between these, switches may have been lost. The first is empty once that time has been counted.
  std::optional<Nanoseconds> blind_since_;
  Nanoseconds blind_until_ = 0;
};

}  // namespace prof
