// A source of samples of running threads, whichever way it takes them.
#pragma once

#include <map>
#include <span>

#include "core/process/scope.h"
#include "core/source/events.h"

namespace prof {

/// Set it up on one thread; from then on it is the reader's, except where noted.
class Sampler : public EventSource {
 public:
  /// Samples `pid`, which has one thread, from its next exec on.
  virtual void follow_from_exec(int32_t pid) = 0;
  /// Samples every thread of the running processes, each exactly once. Without `needs_all`, one that has just exited is
  /// no error.
  virtual void attach(std::span<const int32_t> pids, bool needs_all) = 0;
  /// Samples whatever runs in `scope`, which must outlive this. Its total is listed under pid 0. Throws Error, and has
  /// then changed nothing.
  virtual void watch(const Scope& scope) = 0;

  /// What it does, and can do.
  struct Traits {
    std::string_view name;
    int64_t frequency = 0;     ///< 0 if sampling by period.
    int64_t period = 0;        ///< What a sample weighs; 0 if that varies.
    Nanoseconds interval = 0;  ///< The usual time between two samples of a busy thread.
    uint32_t stack_size = 0;
    bool samples_kernel = false;
    bool has_small_rings = false;  ///< For want of locked memory.
    Nanoseconds throttled = 0;     ///< The time lost that way so far. Only the reader may ask, once it has started.
    bool ends_at_setuid = false;   ///< Without a record of that, if it is the command's own program.
    bool times_wakeups = false;    ///< Its switches count the cost of a wake-up as waiting.
    bool stops_threads = false;
    bool sees_wakes = false;
  };
  virtual Traits traits() const = 0;

  /// Whether every thread that was sampled, or was started by one, has exited. Any thread may call this.
  virtual bool all_exited() const = 0;
  /// The events counted so far in each followed process and its descendants, sampled or not.
  virtual std::map<int32_t, int64_t> totals() const = 0;
  /// Says that samples are not wanted for now, for a sampler that can then spare the target.
  virtual void set_paused(bool /*is_paused*/) {}
};

}  // namespace prof
