#include "cli/commands/session.h"

#include <fmt/format.h>

#include <csignal>

#include "cli/commands/sampler_choice.h"
#include "core/process/cpu_usage.h"
#include "core/profile/transform/allocator_frames.h"
#include "core/profile/view/statistics.h"
#include "core/source/ptrace/ptrace_source.h"

namespace prof {
std::vector<std::string> profiled_command(const RecordOptions& options) {
  return options.has_scope() ? std::vector<std::string>{} : options.command;
}

Command::Options command_of(const RecordOptions& options, const JitSwitches& switches) {
  return {options.has_scope() ? options.command : switches.launch().command, {}, switches.launch().environment};
}

Target target_of(const RecordOptions& options, const Command::Options& command) {
  std::optional<Scope> scope;
  if (options.has_scope()) scope = options.cgroup ? Scope(*options.cgroup) : Scope();
  return options.command.empty() ? Target(options.pids, std::move(scope)) : Target(command, std::move(scope));
}

Session::Session(const RecordOptions& options, Target& target, JitSwitches& switches, HeapRing* ring,
                 NamingOptions naming, Console& console)
    : options_(options),
      target_(target),
      console_(console),
      symbolizer_(with_progress(std::move(naming)), warnings_),
      sampler_(open_sampler(options, modules_, warnings_)),
      heap_source_(ring == nullptr ? nullptr
                                   : std::make_unique<HeapSource>(*ring, target.pids().front(), sampler_.get(),
                                                                  modules_, warnings_)),
      heap_(ring == nullptr ? nullptr : std::make_unique<HeapBook>(options.heap->interval, start_)),
      jit_(switches, warnings_),
      collector_(host_architecture(), modules_, jit_,
                 {options.stitch, [this](const Module* module) { symbolizer_.prepare(module); }, heap_.get(),
                  options.sampling.reports_switches}),
      observer_(target, switches.launch(), collector_.progress().tasks_ended) {}

NamingOptions Session::with_progress(NamingOptions naming) {
  naming.on_progress = [this](const std::string& activity) {
    if (naming_started_ == 0) return true;  // For a snapshot, while the terminal and the signals are the command's.
    // Quick naming shows nothing, and is not cut short by the second of two hasty presses of Ctrl-C.
    const bool is_interrupted = target_.is_interrupted();
    if (now() - naming_started_ < kSecond / 2) return true;
    console_.status(activity + " (Ctrl-C skips source lines)");
    if (is_interrupted) warnings_.add("naming was interrupted, so some frames have no lines or inlined calls");
    return !is_interrupted;
  };
  return naming;
}

std::vector<int32_t> Session::aim_at_target() {
  std::vector<int32_t> attached = sampler_ ? aim(*sampler_, target_, options_, warnings_) : std::vector<int32_t>{};
  console_.show(warnings_);
  for (const int32_t pid : attached) collector_.add_root(pid, true);
  if (!attached.empty()) return attached;
  const std::optional<Scope>& scope = target_.scope();
  if (!scope) {
    collector_.add_root(target_.pids().front(), false);
    return {};
  }
  watched_ = &*scope;
  std::vector<int32_t> members = scope->processes();
  collector_.add_scope(scope->short_name(), members);
  return members;
}

void Session::run(const Watchers& watchers) {
  has_view_ = watchers.is_done != nullptr;
  const std::vector<int32_t> running = aim_at_target();
  observer_.start();
  noted_until_ = seen_until_ = start_ = now();
  if (options_.timing.delay) {
    collector_.set_paused(is_paused_ = true);
    sampler_->set_paused(true);
  }
  EventSource* source = sampler_.get();
  if (heap_source_) source = heap_source_.get();
  if (options_.sampling.reports_switches) {
    wait_source_ = std::make_unique<WaitSource>(*source, sampler_->period(), running, watched_);
    source = wait_source_.get();
  }
  recorder_ = std::make_unique<Recorder>(*source, collector_, sampler_ ? sampler_->interval() : kMillisecond);
  if (heap_) {
    target_.on_signal(SIGUSR1,
                      [&] { watchers.on_snapshot(heap_profile(++snapshots_, recorder_->catch_up_and_pause())); });
  }
  target_.start();
  wait_for_end(watchers);
  observer_.stop();
  has_view_ = false;
  target_.on_signal(SIGUSR1, {});
  note_time();
  stop_recorder();
  if (target_.is_command() && !target_.scope() && target_.has_exited() && sampler_ && !sampler_->all_exited())
    warn_of_survivors();

  jit_.finish();
  collector_.retry_deferred();
  if (options_.takes_samples) span_.counted += collector_.account_for(totals(), sampler_->period());
  naming_started_ = now();
}

void Session::stop_recorder() {
  try {
    recorder_->stop();
  } catch (const std::bad_alloc&) {
    warnings_.add("the recording ended early, since prof ran out of memory; raise `ulimit -v` or `ulimit -d`");
  }
  recorder_.reset();
}

bool Session::uses_ptrace() const { return dynamic_cast<PtraceSource*>(sampler_.get()) != nullptr; }

// The events are taken off a process before its memory is torn down, and ptrace misses processes that live between two
// ticks. What the kernel has charged to the command has both, but only once they have been reaped. So a view of a part
// of the recording takes no more of it than can belong there.
std::map<int32_t, int64_t> Session::totals() {
  const bool has_usage =
      reaped_before_ && target_.is_command() && !target_.scope() && options_.sampling.event->is_clock();
  // The charge takes in each wake-up, which perf's switches have already counted as waiting.
  if (!has_usage || (options_.sampling.reports_switches && !uses_ptrace())) {
    std::map<int32_t, int64_t> totals = sampler_->totals();
    if (exit_time_ > 0) totals[target_.pids().front()] += exit_time_;  // From before a pause.
    return totals;
  }
  const int32_t root = target_.pids().front();
  const Nanoseconds charged = target_.has_exited() ? cpu_of_reaped_commands() - *reaped_before_ : cpu_time_of(root);
  std::map<int32_t, int64_t> totals = sampler_->totals();
  int64_t& count = totals[root];
  const Nanoseconds most = exit_time_ + (count - std::exchange(last_count_, count)) / 2;
  exit_time_ =
      std::max(exit_time_, recorder_ || has_ended_a_period_ ? std::min(charged - count, most) : charged - count);
  observer_.note_exit_time(exit_time_);
  count += exit_time_;
  return totals;
}

void Session::warn_of_survivors() {
  constexpr size_t kMostNamed = 3;
  std::string names;
  size_t count = 0;
  for (const auto& [pid, process] : collector_.processes().all()) {
    if (pid != target_.pids().front() && ++count <= kMostNamed)
      names += fmt::format("{}{} ({})", count > 1 ? ", " : "", process.name, pid);
  }
  if (count > kMostNamed) names += fmt::format(" and {} more", count - kMostNamed);
  if (count > 0 && !options_.wait_for_children) {
    warnings_.add(fmt::format(
        "the command has exited, but left {} still running; --wait-children records them to their end", names));
  }
}

void Session::describe(Profile& profile, const Span& span, RunFacts facts) {
  Warnings passing;  // A filter that matches nothing so far may still do so later.
  options_.output.apply_to(profile, recorder_ ? passing : warnings_);
  profile.start_time = span.start_time;
  profile.duration = span.duration;
  profile.period_type = profile.value_types.back();
  facts.command = options_.command;
  if (const std::optional<Scope>& scope = target_.scope()) {
    facts.scope = scope->description();
  } else {
    facts.pids = target_.pids();
  }
  facts.exit_status = target_.status();
  facts.labels = options_.labels;
  facts.warnings = warnings_.all();
  profile.facts = std::move(facts);
  observer_.describe(profile);
  if (!recorder_) console_.show(warnings_);
}

Profile Session::recent_profile() {
  std::unique_lock pause = settle();
  const Recording recent = collector_.recording().since(seen_);
  Profile profile = name_samples(recent, {}, std::move(pause));
  profile.duration = now() - std::exchange(seen_until_, now());
  return profile;
}

Profile Session::sampled_profile() {
  if (!recorder_) return name_samples(collector_.recording(), span_, {});
  const std::map<int32_t, int64_t> counts = totals();
  std::unique_lock pause = recorder_->catch_up_and_pause();
  note_time();
  Span span = span_;
  const Recording so_far = collector_.preview(counts, sampler_->period(), span.counted);
  span.counted += span_.counted;
  return name_samples(so_far, span, std::move(pause));
}

Profile Session::name_samples(const Recording& recording, const Span& span, std::unique_lock<std::mutex> pause) {
  std::vector<std::string> hints = jit_.hints();
  observer_.note_environments(jit_.environments());
  std::vector<std::vector<int64_t>> times;
  for (const Recording::Tally& tally :
       std::span(recording.tallies()).first(wait_source_ ? recording.tallies().size() : 0)) {
    const bool is_kept = tally.key.is_waiting || !options_.is_off_cpu_only;
    times.push_back(is_kept
                        ? std::vector{tally.count, tally.key.is_waiting ? 0 : tally.weight, tally.weight / kMicrosecond}
                        : std::vector<int64_t>{});
  }
  Profile profile = symbolizer_.name({recording, modules_, jit_, wait_source_ ? &times : nullptr, [&] { pause = {}; }});
  std::erase_if(profile.samples, [](const Sample& sample) { return sample.values.empty(); });
  profile.value_types = options_.sampled_types();
  profile.period = sampler_->period() / (wait_source_ ? kMicrosecond : 1);
  RunFacts facts{.event = std::string(options_.sampling.event->name),
                 .frequency = sampler_->frequency(),
                 .stack_size = sampler_->stack_size(),
                 .kernel_sampled = sampler_->samples_kernel(),
                 .hints = std::move(hints)};
  facts.sampler = uses_ptrace() ? "ptrace" : "perf";
  if (wait_source_) facts.event = options_.is_off_cpu_only ? "off-cpu" : "wall-clock";
  if (!options_.hint.empty()) facts.hints.push_back(options_.hint);
  if (options_.sampling.event->is_clock())
    facts.cpu_time = span.counted > 0 ? span.counted : total_of(profile, profile.value_index("cpu"));
  describe(profile, span, std::move(facts));
  return profile;
}

Profile Session::heap_profile(int64_t snapshot, std::unique_lock<std::mutex> pause) {
  const int32_t root = target_.pids().front();
  HeapBook::Extract extract = heap_->extract(snapshot, {.pid = root, .process_name = collector_.name_of_root(root)});
  RunFacts facts{.event = "heap",
                 .stack_size = options_.heap->stack_limit,
                 .hints = jit_.hints(),
                 .heap = std::move(extract.facts)};
  observer_.note_environments(jit_.environments());
  Profile profile = symbolizer_.name({extract.recording, modules_, jit_, &extract.values, [&] { pause = {}; }});
  drop_allocator_frames(profile);
  profile.value_types = HeapBook::value_types();
  profile.default_value = snapshot > 0 ? "inuse_space" : "";
  profile.period = options_.heap->interval;
  if (recorder_) note_time();
  describe(profile, span_, std::move(facts));
  return profile;
}

}  // namespace prof
