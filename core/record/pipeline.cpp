#include "core/record/pipeline.h"

namespace prof {

Pipeline::Pipeline(const Plan& plan, ModuleTable& modules, JitSwitches& switches, Warnings& warnings,
                   StackResolver::Listeners listeners)
    : plan_(plan),
      pacing_(listeners.pacing),
      processes_(plan, modules, switches, warnings),
      resolver_(plan, processes_.jit(), std::move(listeners)),
      heap_(plan.heap ? std::make_unique<HeapBook>(plan.heap->interval, progress_.start) : nullptr) {}

void Pipeline::add_root(int32_t pid, bool is_running) {
  samples_.accounts().add_root(pid, is_running ? processes_.table().get(pid).name : "");
  if (is_running) labels_.note(processes_.table().get(pid), now());
  if (first_root_ == 0) first_root_ = pid;
}

void Pipeline::add_scope(std::string name, std::span<const int32_t> members) {
  samples_.accounts().add_root(0, std::move(name));
  for (const int32_t pid : members) processes_.table().note_name(pid);
}

void Pipeline::take(std::span<const Event> events) {
  processes_.poll();
  for (const Event& event : events) {
    if (const Snapshot* next = &event == &events.back() ? nullptr : snapshot_of(*(&event + 1))) {
      prefetch_stack(next->registers);
      prefetch_stack(next->stack);
    }
    std::visit([&](const auto& what) { take(what, event.time); }, event.what);
  }
  samples_.revise();
}

void Pipeline::take(const SampleEvent& sample, Nanoseconds time) {
  samples_.accounts().add_sampled(sample.pid, sample.weight);
  if (progress_.is_paused && !plan_.has_waits()) return;
  if (std::optional<Thread> stand_in = processes_.stand_in_for(sample)) {
    if (sample.count > 0) samples_.add(sample, time, std::move(*stand_in), resolver_.kernel_stack(sample));
    return;
  }
  Process& process = processes_.table().get(sample.pid);
  const Walk& walk = resolver_.walk(sample, time, process);
  const RawStack& stack = resolver_.stack(sample.kernel_frames, process.image);
  note_stack(stack, process, time);
  if (!plan_.past) markers_.note_sample(process.pid, time);
  const bool is_held = !plan_.past && late_walks_.wants(sample, walk);
  const uint32_t tally = samples_.add(sample, time, processes_.thread_of(process, sample.tid, time), stack, is_held);
  if (is_held) late_walks_.hold(sample, time, process, walk, tally);
}

void Pipeline::take(const AllocationEvent& allocation, Nanoseconds time) {
  Process& process = processes_.table().get(allocation.pid);
  if (!heap_->trim(resolver_.walk(allocation, time, process), allocation.pid, allocation.block)) return;
  const RawStack& stack = resolver_.stack({}, process.image);
  note_stack(stack, process, time);
  heap_->add(allocation, time, processes_.thread_of(process, allocation.tid, time), stack);
}

void Pipeline::note_stack(const RawStack& stack, const Process& process, Nanoseconds time) {
  ++samples_by_program_[process.program];
  labels_.note(process, time);
  const bool is_young = processes_.jit().on_sample(process, stack.frames, stack.has_generated_code, time);
  if (stack.has_generated_code && pacing_ != nullptr) pacing_->note_generated_code(time);
  if (is_young && pacing_ != nullptr) pacing_->note_young_runtime(time);
}

void Pipeline::take(const WakeEvent& wake, Nanoseconds time) {
  if (!processes_.table().all().contains(wake.waker.pid)) return;
  Process& process = processes_.table().get(wake.waker.pid);
  const RawStack* stack = nullptr;
  if (const auto* snapshot = std::get_if<Snapshot>(&wake.waker.user)) {
    resolver_.walk(wake, *snapshot, time, process);
    stack = &resolver_.stack(wake.waker.kernel_frames, process.image);
    note_stack(*stack, process, time);
  }
  samples_.add(wake, time, processes_.thread_of(process, wake.waker.tid, time), stack);
}

void Pipeline::take(const MapEvent& mapping, Nanoseconds /*time*/) {
  processes_.take(mapping);
  if (mapping.marker && !plan_.past) markers_.note_mapping(mapping.pid, *mapping.marker);
}

void Pipeline::take(const WaitEvent& wait, Nanoseconds time) {
  if (processes_.table().all().contains(wait.pid))
    samples_.add(wait, time, processes_.thread_of(processes_.table().get(wait.pid), wait.tid, time));
}

void Pipeline::take(const LossEvent& loss, Nanoseconds time) {
  if (loss.any_record) processes_.table().mark_all_stale();
  samples_.add(loss, time, loss.count > 0 ? processes_.name_for(loss) : nullptr);
}

void Pipeline::take(const ForkEvent& fork, Nanoseconds time) {
  processes_.take(fork, time);
  if (fork.pid != fork.parent_pid && !plan_.past) labels_.inherit(fork.pid, fork.parent_pid);
  samples_.forget_thread(fork.tid);
  samples_.accounts().on_fork(fork.pid, fork.parent_pid);
}

void Pipeline::take(const NameEvent& name, Nanoseconds time) {
  forget(processes_.take(name, time), name.pid, time);
  if (name.tid == name.pid) samples_.accounts().rename(name.pid, name.name);
}

void Pipeline::take(const ExitEvent& exit, Nanoseconds time) {
  if (!progress_.is_paused) ++progress_.tasks_ended;
  const ProcessTracker::Ending ending = processes_.take(exit);
  forget(ending, exit.pid, time);
  if (!ending.image) return;
  samples_.accounts().on_exit(exit.pid);
  markers_.forget(exit.pid);
}

void Pipeline::forget(const ProcessTracker::Ending& ending, int32_t pid, Nanoseconds time) {
  for (const int32_t tid : ending.tids) {
    resolver_.forget_thread(tid);
    samples_.forget_thread(tid);
  }
  if (!ending.image) return;
  resolver_.forget_image(*ending.image);
  // A server's workers come and go, and what they have taken with them is no leak.
  const bool is_asked_for = pid == first_root_ || std::ranges::count(plan_.running.pids, pid) > 0;
  if (heap_) heap_->ledger().end_process(pid, time, is_asked_for || (!plan_.running && !heap_->has_periods()));
}

// No later cut will have these samples, so this is the last chance to learn about them.
void Pipeline::catch_up(const CutRequest& request) {
  const bool goes_on = request.occasion == Occasion::kPeriod;
  goes_on ? processes_.jit().read_files() : processes_.jit().finish();
  late_walks_.retry(resolver_, std::bind_front(&SampleBook::correct, &samples_));
  if (!goes_on) return;
  // The kernel may have lost the record, or the process may have left the cgroup first.
  for (const int32_t pid : processes_.table().vanished()) take(ExitEvent{pid, ExitEvent::kAllThreads}, request.time);
}

void Pipeline::describe(Cut& cut) {
  samples_by_program_.erase(nullptr);
  const auto busiest = std::ranges::max_element(
      samples_by_program_, {}, [](const auto& each) { return std::pair(each.second, ~each.first->id); });
  if (busiest != samples_by_program_.end()) cut.program = busiest->first;
  processes_.describe_frames(cut);
  labels_.give_to(cut.profile);
  cut.start = span_.start;
  if (!cut.profile.facts.heap) cut.marker_files = markers_.take_new();
  cut.profile.facts.monotonic_start = span_.start;
  cut.profile.start_time = now(CLOCK_REALTIME) - now() + span_.start;
  cut.profile.duration =
      span_.length - (cut.occasion == Occasion::kRecent ? std::exchange(span_.shown, span_.length) : 0);
  cut.profile.period_type =
      cut.profile.value_types[plan_.sampling.reports_page_sizes ? 1 : cut.profile.value_types.size() - 1];
  cut.profile.facts.hints = processes_.jit().hints();
}

void Pipeline::start_period(Cut& ended, Nanoseconds time) {
  constexpr Nanoseconds kMostDelay = 100 * kMillisecond;  // From a record's time until it can be read.
  processes_.release(span_.start - kMostDelay, ended);
  // A live block's stack may have code from any earlier time.
  if (!heap_) processes_.jit().release_before(span_.start - kMostDelay, processes_.table());
  if (!heap_ && !plan_.has_waits()) processes_.jit().trim_managed_frames();  // So may a wait's.
  labels_.forget_all_but(processes_.table().all());
  resolver_.release(ended.released);
  // A JVM names its code only when it is asked, and needs a second or so to answer.
  processes_.jit().ask_again_by(time + std::max(time - span_.start - 2 * kSecond, 3 * kSecond));
  samples_by_program_.clear();
  span_ = {time};
}

Cut Pipeline::cut(const CutRequest& request) {
  const Occasion occasion = request.occasion;
  const Nanoseconds elapsed = request.time - std::exchange(span_.until, request.time);
  if (!progress_.is_paused) span_.length += elapsed;
  if (!has_samples(occasion)) {
    samples_.settle(request);
    progress_.is_paused = occasion == Occasion::kPause;
    if (occasion == Occasion::kStart) span_ = {progress_.start = request.time};
    return {occasion};
  }
  if (occasion == Occasion::kPart) {
    Cut part = samples_.take_part(std::bind_front(&LateWalks::renumber, &late_walks_));
    if (!part.profile.samples.empty()) describe(part);
    return part;
  }
  if (occasion == Occasion::kPeriod || occasion == Occasion::kBeside || occasion == Occasion::kEnd) catch_up(request);
  Cut cut = heap_ && occasion != Occasion::kBeside
                ? heap_->cut(occasion, request.time, {first_root_, 0, samples_.accounts().name_of_root(first_root_)})
                : samples_.cut(request);
  describe(cut);
  cut.end = request.time;
  cut.is_wanted = request.is_wanted;
  if (occasion == Occasion::kPeriod) start_period(cut, request.time);
  return cut;
}

}  // namespace prof
