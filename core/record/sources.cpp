#include "core/record/sources.h"

#include "core/record/pipeline.h"
#include "core/record/sampler_choice.h"
#include "core/source/waits/wait_source.h"

namespace prof {

Sources::Sources(const Plan& plan, const Target& target, HeapRing* ring, ModuleTable& modules, Warnings& warnings)
    : plan_(plan), target_(target), warnings_(warnings), sampler_(open_sampler(plan, modules, warnings)) {
  if (sampler_) traits_ = sampler_->traits();
  if (ring != nullptr)
    heap_ = std::make_unique<HeapSource>(*ring, target.pids().front(), sampler_.get(), modules, warnings);
}

void Sources::aim(Pipeline& pipeline) {
  std::vector<int32_t> running = sampler_ ? aim_at(target_, *sampler_, plan_, warnings_) : std::vector<int32_t>{};
  for (const int32_t pid : running) pipeline.add_root(pid, true);
  const std::optional<Scope>& scope = target_.scope();
  const Scope* watched = running.empty() && scope ? &*scope : nullptr;
  if (watched != nullptr) {
    running = watched->processes();
    pipeline.add_scope(watched->short_name(), running);
  } else if (running.empty()) {
    pipeline.add_root(target_.pids().front(), false);
  }
  if (plan_.has_waits()) waits_ = std::make_unique<WaitSource>(*sampler_, traits_.period, running, watched);
}

void Sources::set_paused(bool is_paused) {
  has_paused_ |= is_paused;
  sampler_->set_paused(is_paused);
}

// The events are taken off a process before its memory is torn down, and ptrace misses processes that live between two
// ticks. What the kernel has charged to the command has both, but only once they have been reaped. So a view of a part
// of the recording takes no more of it than can belong there.
void Sources::measure(CutRequest& request) {
  if (plan_.measurement == Measurement::kNothing) return;
  if (!has_samples(request.occasion)) set_paused(request.occasion == Occasion::kPause);
  request.totals = sampler_->totals();
  request.period = traits_.period;
  request.has_small_rings = traits_.has_small_rings;
  const Nanoseconds throttled = sampler_->traits().throttled;
  request.was_throttled = throttled - throttled_before_ >= kNotableThrottling;
  if (request.occasion == Occasion::kPeriod) throttled_before_ = throttled;
  // The charge takes in each wake-up, which may have been counted as waiting already.
  if (request.charged && !has_paused_ && plan_.sampling.event->is_clock() && !(waits_ && traits_.times_wakeups)) {
    const int64_t count = request.totals[target_.pids().front()];
    const Nanoseconds most = exit_time_ + (count - std::exchange(last_count_, count)) / 2;
    const bool is_whole = request.occasion == Occasion::kEnd && !has_ended_a_period_;
    exit_time_ = std::max(exit_time_, std::min(*request.charged - count, is_whole ? INT64_MAX : most));
  }
  has_ended_a_period_ |= request.occasion == Occasion::kPeriod;
  if (exit_time_ > 0) request.totals[target_.pids().front()] += request.exit_time = exit_time_;
}

std::optional<CountEvent> Sources::count() {
  constexpr int kRestPerWork = 1000;  // There is an event for each thread and CPU.
  if (plan_.measurement == Measurement::kNothing || now() < next_reading_) return std::nullopt;
  const Nanoseconds start = now(CLOCK_THREAD_CPUTIME_ID);
  CountEvent count;
  for (const auto& [pid, total] : sampler_->totals()) count.total += total;
  next_reading_ = now() + std::max(50 * kMillisecond, kRestPerWork * (now(CLOCK_THREAD_CPUTIME_ID) - start));
  return count;
}

void Sources::describe(Profile& profile) const {
  RunFacts& facts = profile.facts;
  if (facts.heap && plan_.heap) {
    profile.period = plan_.heap->interval;
    facts.event = "heap";
    facts.stack_size = plan_.heap->stack_limit;
    return;
  }
  profile.period = traits_.period / (waits_ ? kMicrosecond : 1);
  facts.event = plan_.measurement == Measurement::kWall     ? "wall-clock"
                : plan_.measurement == Measurement::kOffCpu ? "off-cpu"
                                                            : plan_.sampling.event->name;
  facts.frequency = traits_.frequency;
  facts.stack_size = traits_.stack_size;
  facts.kernel_sampled = traits_.samples_kernel;
  facts.sampler = traits_.name;
}

}  // namespace prof
