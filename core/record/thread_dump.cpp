#include "core/record/thread_dump.h"

#include "core/process/procfs.h"
#include "core/source/ptrace/libunwind_walker.h"
#include "core/source/ptrace/thread_status.h"
#include "core/source/ptrace/tracer.h"

namespace prof {
namespace {

constexpr size_t kStackLimit = 8 << 20;

class Dumper {
 public:
  Dumper(Pipeline& pipeline, Warnings& warnings) : pipeline_(pipeline), warnings_(warnings) {
    try {
      libunwind_.emplace();
    } catch (const Error&) {
      libunwind_.reset();  // prof's own unwinder is then the only one.
    }
  }

  void dump(int32_t pid, int32_t tid, char state, bool may_stop) {
    const bool is_read = state != 'R' && capture_blocked(pid, tid, kStackLimit, capture_);
    SampleEvent best = is_read ? capture_.as_sample(pid, tid) : SampleEvent{.pid = pid, .tid = tid};
    // A thread in an uninterruptible sleep would not stop until it woke.
    if (may_stop && state != 'D' && state != 'Z' && (!is_read || pipeline_.try_walk(best).end != WalkEnd::kWhole) &&
        stop(pid, tid)) {
      const SampleEvent theirs = stopped_.as_sample(pid, tid);
      best.user = stopped_.snapshot();
      const auto merit = [&](const SampleEvent& sample) {
        const Walk& walk = pipeline_.try_walk(sample);
        return std::pair(walk.end == WalkEnd::kWhole, walk.frames.size());
      };
      // Where prof's own walk is whole, a longer one is only one that disagrees.
      if (const auto ours = merit(best); !ours.first && !stopped_.callers.empty() && merit(theirs) > ours)
        best = theirs;
    }
    best.weight = 1;
    pipeline_.take(std::array{Event{now(), best}});
  }

 private:
  bool stop(int32_t pid, int32_t tid) {
    constexpr Nanoseconds kPatience = 2 * kSecond;
    if (!tracer_.request_stop(tid, pid)) {
      if (const int error = errno; error != EAGAIN && !has_ended(tid))
        warnings_.add(explain_ptrace_refusal(error, pid).what());
      return false;
    }
    bool is_captured = false;
    tracer_.collect(tid, kPatience, [&](int32_t stopped) {
      const std::optional<uint64_t> stack_pointer = stopped_.read_registers(stopped);
      is_captured = stopped == tid && stack_pointer;
      if (!is_captured) return;
      stopped_.read_stack(tid, *stack_pointer, kStackLimit);
      if (libunwind_) libunwind_->walk(tid, stopped_);
    });
    return is_captured;
  }

  Pipeline& pipeline_;
  Warnings& warnings_;
  Tracer tracer_;
  std::optional<LibunwindWalker> libunwind_;
  ThreadCapture capture_;
  ThreadCapture stopped_;
};

}  // namespace

std::map<int32_t, char> dump_threads(std::span<const int32_t> pids, bool may_stop, Pipeline& pipeline,
                                     Warnings& warnings) {
  std::map<int32_t, char> states;
  Dumper dumper(pipeline, warnings);
  for (const int32_t pid : pids) {
    if (executable_mappings(pid).empty()) throw explain_ptrace_refusal(EPERM, pid);
    pipeline.add_root(pid, true);
    for (const int32_t tid : list_threads(pid)) {
      if (const std::optional<ThreadStatus> status = thread_status(pid, tid))
        dumper.dump(pid, tid, states[tid] = status->state, may_stop);
    }
  }
  return states;
}

}  // namespace prof
