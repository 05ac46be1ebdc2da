// Stops threads for an instant. A thread is traced only from the request until its stop has been dealt with, so
// signals, job control, exec and debuggers work as ever in between; and if prof dies, the kernel lets go of it.
#pragma once

#include <absl/functional/function_ref.h>

#include <ctime>
#include <map>
#include <optional>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/machine/interrupted_call.h"

namespace prof {

/// The kernel ties a tracee to one thread, so all calls must come from one.
class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// False, with errno set, if the thread cannot be traced; to EAGAIN if prof itself is about to stop.
  /// `pid` is its process, if that may have other threads.
  bool request_stop(int32_t tid, int32_t pid = 0);
  bool is_waiting_for(int32_t tid) const { return requested_.contains(tid); }
  bool is_waiting() const { return !requested_.empty(); }
  /// Passes each requested thread to `on_stop` as it stops, and then lets it go. Returns once `tid` has been, or with 0
  /// once all have; or after `patience`, since a thread may wait long for a CPU or a disk.
  void collect(int32_t tid, Nanoseconds patience, absl::FunctionRef<void(int32_t)> on_stop);

 private:
  void set_alarm(Nanoseconds delay);

  std::map<int32_t, CallNote> requested_;
  std::optional<timer_t> alarm_;
};

/// A busy thread may keep the CPU after the sampler has woken, and then tends to lose it in a system call, which gets
/// the sample. From Linux 6.12, a shorter slice lets the sampler in sooner. Earlier kernels ignore the request.
void ask_for_short_slice();

/// The true cause of a failure to trace `pid`.
Error explain_ptrace_refusal(int error, int32_t pid);

}  // namespace prof
