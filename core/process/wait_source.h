// Adds the time that threads spend off the CPU to another source's samples.
#pragma once

#include <map>

#include "core/process/scope.h"
#include "core/process/thread_capture.h"

namespace prof {

/// It turns the source's SwitchEvents into WaitEvents. A wait is weighed exactly if the kernel gave a stack as it
/// began. The others are sampled: at each tick the threads that are asleep are read, and a wait shorter than a tick
/// that is caught stands for those that were not.
class WaitSource final : public EventSource, EventSource::Sink {
 public:
  /// The threads of `running` count as waiting from now on, until they show otherwise. `scope` may be null, and must
  /// outlive this.
  WaitSource(EventSource& source, Nanoseconds tick, std::span<const int32_t> running, const Scope* scope);

  void wait(Nanoseconds timeout) override;
  void wake() override { source_.wake(); }
  void drain(EventSource::Sink& sink) override;
  void flush(EventSource::Sink& sink) override;
  void finish(EventSource::Sink& sink) override;

 private:
  struct Thread {
    int32_t pid = 0;
    std::optional<Nanoseconds> out_since;
    Nanoseconds least = 0;     ///< What the wait weighs at least.
    Nanoseconds unshared = 0;  ///< Time that has been reported, but makes up no whole sample yet.
    bool has_stack = false;    ///< For the wait that is under way, or is about to begin.
    bool is_assumed = false;   ///< No switch has been seen.
    bool is_absent = false;    ///< Its process was not in the scope at the latest roll call.
  };

  void take(Event&& event) override;
  void take(const SwitchEvent& change, Nanoseconds time);
  void charge(int32_t tid, Thread& thread, Nanoseconds time, Nanoseconds length);
  void end_wait(int32_t tid, Thread& thread, Nanoseconds time, bool goes_on);
  void look(bool is_last);
  void call_roll(Nanoseconds time);
  Thread* find_or_add(int32_t pid, int32_t tid);

  EventSource& source_;
  EventSource::Sink* sink_ = nullptr;
  Nanoseconds tick_;
  Nanoseconds last_look_ = now();
  const Scope* scope_;
  Nanoseconds last_roll_call_ = last_look_;
  std::map<int32_t, Thread> threads_;
  /// With the time. A scope's events belong to CPUs, so they go on reporting a thread's switches after its exit.
  std::map<int32_t, Nanoseconds> exited_;
  ThreadCapture capture_;
};

}  // namespace prof
