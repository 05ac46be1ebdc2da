#include "core/record/sources.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/process/helper_program.h"
#include "core/record/pipeline.h"
#include "core/record/sampler_choice.h"
#include "core/source/waits/wait_source.h"

namespace prof {
namespace {

/// One that is traced would not get its rights, and a loader that is run by name preloads like any other.
bool needs_agent(const std::vector<std::string>& command) {
  const std::string path = command.empty() ? "" : find_program(command.front());
  const std::unique_ptr<ElfFile> program = ElfFile::open(path);
  return program && program->section(".interp") == nullptr &&
         !starts_with_any(base_name(path), {"ld-", "ld.so", "libc."}) && !gains_rights(path);
}

}  // namespace

Sources::Sources(const Plan& plan, const Target& target, HeapRing* ring, ModuleTable& modules, Warnings& warnings)
    : plan_(plan),
      target_(target),
      warnings_(warnings),
      injection_(ring != nullptr && (plan.heap->injects || needs_agent(plan.command))
                     ? std::make_unique<Injection>(*ring, modules, warnings, plan.heap->injects)
                     : nullptr),
      copier_(load_copier(plan)),
      recipes_(modules, plan.reads_runtimes() ? find_recipe : Recipes::Finder{}),
      sampler_(open_sampler(plan, copier_, recipes_, modules, warnings)) {
  if (injection_ && plan.heap->wants_mappings)
    warnings.add("--mmap sees nothing in a static program; `prof heap -p PID` shows where it touches new memory");
  if (sampler_) traits_ = sampler_->traits();
  if (copier_) recipes_.publish_with(std::bind_front(&Copier::publish, copier_.get()));
  if (sampler_) stops_ = stops_for_interpreters(plan, *sampler_, recipes_, warnings);
  if (sampler_ && (plan.running.has_children || plan.running.is_named))
    arrivals_ = std::make_unique<Arrivals>(*samples(), *sampler_, plan.running, warnings);
  if (ring != nullptr)
    heap_ = std::make_unique<HeapSource>(*ring, samples(), modules, warnings, &recipes_, injection_.get());
  if (heap_ && target.is_command()) heap_->expect(target.pids().front());
}

void Sources::start_command(absl::FunctionRef<void()> start) {
  injection_&& target_.is_command() ? injection_->enter_at_exec(target_.pids().front(), start) : start();
}

// Of several, any that will do are enough.
void Sources::enter(std::span<const int32_t> pids) {
  std::vector<Error> refusals;
  for (const int32_t pid : pids) {
    try {
      heap_->enter(pid);
    } catch (const Error& refusal) {
      refusals.push_back(refusal);
    }
  }
  if (refusals.size() == pids.size()) throw Error(refusals.front());
  for (const Error& refusal : refusals)
    warnings_.add(fmt::format("some allocations are not in the profile, since {}", refusal.what()));
}

std::function<void(size_t)> Sources::listener_for_cuts() const {
  if (!copier_) return {};
  return std::bind_front(&Copier::note_cut, copier_.get());
}

void Sources::aim(Pipeline& pipeline) {
  if (!target_.is_command() && !target_.scope()) {
    for (const int32_t pid : target_.pids()) recipes_.of(pid);
  }
  std::vector<int32_t> running = arrivals_              ? arrivals_->attach(target_.pids())
                                 : sampler_             ? aim_at(target_, *sampler_, plan_, warnings_)
                                 : target_.is_command() ? std::vector<int32_t>{}
                                                        : target_.pids();
  if (heap_ && !target_.is_command()) enter(running);
  for (const int32_t pid : running) pipeline.add_root(pid, true);
  const std::optional<Scope>& scope = target_.scope();
  const Scope* watched = running.empty() && scope ? &*scope : nullptr;
  if (watched != nullptr) {
    running = watched->processes();
    pipeline.add_scope(watched->short_name(), running);
  } else if (running.empty()) {
    pipeline.add_root(target_.pids().front(), false);
  }
  if (plan_.has_waits())
    waits_ = std::make_unique<WaitSource>(*samples(), traits_.period, running, watched, &recipes_, traits_.sees_wakes);
}

void Sources::set_paused(bool is_paused) {
  has_paused_ |= is_paused;
  sampler_->set_paused(is_paused);
  if (stops_) stops_->set_paused(is_paused);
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

void Sources::watch(const Event& event) {
  recipes_.note(event);
  has_only_sampled_ &= std::holds_alternative<SampleEvent>(event.what);
}

// Each reading interrupts the CPUs that the target runs on. Where the kernel is sampled too, little time goes missing
// unless tasks end or records are lost.
std::optional<CountEvent> Sources::count() {
  constexpr int kRestPerWork = 1000;  // There is an event for each thread and CPU.
  constexpr Nanoseconds kLongestSkip = 200 * kMillisecond;
  if (plan_.measurement == Measurement::kNothing || now() < next_reading_) return std::nullopt;
  if (has_only_sampled_ && now() < next_reading_ + kLongestSkip) return std::nullopt;
  has_only_sampled_ = traits_.samples_kernel;
  const Nanoseconds start = now(CLOCK_THREAD_CPUTIME_ID);
  CountEvent count;
  for (const auto& [pid, total] : sampler_->totals()) count.total += total;
  next_reading_ = now() + std::max(50 * kMillisecond, kRestPerWork * (now(CLOCK_THREAD_CPUTIME_ID) - start));
  return count;
}

std::string Sources::explain_lack_of_frames() const {
  if (const double share = stops_ ? stops_->unstopped_share() : 0; share > 0.1) {
    return fmt::format(
        "{:.0f}% of an interpreter's samples lack its own frames, since their threads ran too briefly to be stopped; "
        "BPF needs no stops, so run prof with sudo",
        100 * share);
  }
  if (!recipes_.has_found_any() || copier_ || stops_ || traits_.stops_threads || !plan_.jit.opted_in.empty()) return {};
  return std::string(
             "an interpreter's own frames are missing from the samples of its running threads, since it takes ") +
         (!plan_.sampling.event->is_clock() ? "BPF to capture them at an event; run prof with sudo, and no --sampler"
          : plan_.may_stop                  ? "BPF or a stop to capture them; leave out --sampler perf"
                           : "BPF or a stop to capture them; leave out --no-stop, or run prof with sudo");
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
  facts.has_wakers = traits_.sees_wakes;
  if (stops_ && stops_->has_stopped()) facts.stop_frequency = stops_->frequency();
  if (std::string hint = explain_lack_of_frames(); !hint.empty()) facts.hints.push_back(std::move(hint));
}

}  // namespace prof
