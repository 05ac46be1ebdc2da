#include "core/record/dump/thread_dump.h"

#include "core/process/procfs.h"
#include "core/record/dump/blockers.h"
#include "core/source/ptrace/libunwind_walker.h"
#include "core/source/ptrace/thread_status.h"
#include "core/source/ptrace/tracer.h"
#include "core/source/recipes.h"

namespace prof {
namespace {

constexpr size_t kStackLimit = 8 << 20;

class Dumper {
 public:
  Dumper(Pipeline& pipeline, ModuleTable& modules, Warnings& warnings)
      : pipeline_(pipeline), warnings_(warnings), recipes_(modules, find_recipe) {
    try {
      libunwind_.emplace();
    } catch (const Error&) {
      libunwind_.reset();  // prof's own unwinder is then the only one.
    }
  }

  void dump(int32_t pid, int32_t tid, char state, bool may_stop) {
    const bool is_read = state != 'R' && capture_blocked(pid, tid, kStackLimit, capture_, recipes_.of(pid));
    SampleEvent best = is_read ? capture_.as_sample(pid, tid) : SampleEvent{.pid = pid, .tid = tid};
    const auto is_enough = [&] {
      const Walk& walk = pipeline_.try_walk(best);
      const bool lacks_frames =
          recipes_.of(pid) != nullptr && std::ranges::none_of(walk.frames, &Frame::is_interpreted);
      return walk.end == WalkEnd::kWhole && (!lacks_frames || capture_.has_exact_thread_pointer);
    };
    // A thread in an uninterruptible sleep would not stop until it woke.
    if (may_stop && state != 'D' && state != 'Z' && (!is_read || !is_enough()) && stop(pid, tid)) {
      const SampleEvent theirs = stopped_.as_sample(pid, tid);
      best.user = stopped_.snapshot();
      const auto merit = [&](const SampleEvent& sample) {
        const Walk& walk = pipeline_.try_walk(sample);
        return std::pair(walk.end == WalkEnd::kWhole, walk.frames.size());
      };
      // Where prof's own walk is whole, a longer one is only one that disagrees. Nor has it a runtime's names.
      const bool has_names = std::ranges::any_of(pipeline_.try_walk(best).frames, &Frame::managed);
      if (const auto ours = merit(best); !ours.first && !has_names && !stopped_.callers.empty() && merit(theirs) > ours)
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
      stopped_.read_frames(pid, tid, recipes_.of(pid));
      if (libunwind_) libunwind_->walk(tid, stopped_);
    });
    return is_captured;
  }

  Pipeline& pipeline_;
  Warnings& warnings_;
  Recipes recipes_;
  Tracer tracer_;
  std::optional<LibunwindWalker> libunwind_;
  ThreadCapture capture_;
  ThreadCapture stopped_;
};

}  // namespace

FactsByTid dump_threads(std::span<const int32_t> pids, size_t needed, bool may_stop, Pipeline& pipeline,
                        ModuleTable& modules, Warnings& warnings) {
  FactsByTid threads;
  Dumper dumper(pipeline, modules, warnings);
  for (const int32_t pid : pids) {
    if (executable_mappings(pid).empty()) {
      const bool is_needed = std::ranges::count(pids.first(std::min(needed, pids.size())), pid) > 0;
      if (is_needed || (threads.empty() && pid == pids.back())) throw explain_ptrace_refusal(EPERM, pid);
      if (!has_exited(pid)) warnings.add(explain_ptrace_refusal(EPERM, pid).what());
      continue;
    }
    pipeline.add_root(pid, true);
    const std::vector<int32_t> tids = list_threads(pid);
    const Blockers blockers(pid, tids);
    // Before any stop, from which a thread needs a moment to get back into its wait.
    for (const int32_t tid : tids) threads[tid].blocker = blockers.of(tid);
    for (const int32_t tid : tids) {
      ThreadFacts& facts = threads[tid];
      const std::optional<Blocker> again = blockers.of(tid);
      facts.is_steady = again && std::exchange(facts.blocker, again) == again;
      if (!again) facts.blocker.reset();
      if (const std::optional<ThreadStatus> status = thread_status(pid, tid))
        dumper.dump(pid, tid, facts.state = status->state, may_stop);
    }
  }
  return threads;
}

}  // namespace prof
