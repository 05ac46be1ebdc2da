#include "cli/session.h"

#include <fmt/format.h>

#include "cli/sampler_choice.h"
#include "core/ptrace/ptrace_source.h"
#include "formats/display_text.h"
#include "symbolize/allocator_frames.h"

namespace prof {
namespace {

constexpr Nanoseconds kTick = 250 * kMillisecond;

}  // namespace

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
                 {options.stitch, sampler_ ? sampler_->stack_size() : 0,
                  [this](const Module* module) { symbolizer_.prepare(module); }, heap_.get(),
                  options.sampling.reports_switches}) {}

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

void Session::run(const Watchers& watchers) {
  has_view_ = watchers.is_done != nullptr;
  if (!target_.is_command()) {
    sampler_->attach(target_.pids());
  } else if (sampler_) {
    sampler_->follow_from_exec(target_.pids().front());
  }
  console_.show(warnings_);
  seen_until_ = start_ = now();
  for (const int32_t pid : target_.pids()) collector_.add_root(pid, !target_.is_command());
  const int64_t frequency = sampler_ ? sampler_->frequency() : 0;
  EventSource* source = sampler_.get();
  if (heap_source_) source = heap_source_.get();
  if (options_.sampling.reports_switches) {
    wait_source_ = std::make_unique<WaitSource>(*source, sampler_->period(),
                                                target_.is_command() ? std::vector<int32_t>{} : target_.pids());
    source = wait_source_.get();
  }
  recorder_ = std::make_unique<Recorder>(*source, collector_, frequency > 0 ? kSecond / frequency : kMillisecond);
  if (heap_)
    target_.on_user_signal([&] { watchers.on_snapshot(heap_profile(++snapshots_, recorder_->catch_up_and_pause())); });
  target_.start();
  wait_for_end(watchers.is_done);
  has_view_ = false;
  target_.on_user_signal({});
  duration_ = now() - start_;
  recorder_->stop();
  recorder_.reset();
  if (target_.is_command() && target_.has_exited() && sampler_ && !sampler_->all_exited()) warn_of_survivors();

  jit_.finish();
  collector_.retry_deferred();
  if (options_.takes_samples) collector_.account_for(sampler_->totals(), sampler_->period());
  naming_started_ = now();
}

void Session::wait_for_end(const std::function<bool()>& is_done) {
  const std::optional<Nanoseconds> deadline =
      options_.duration ? std::optional(start_ + *options_.duration) : std::nullopt;
  const auto is_over = [&] {
    if (has_view_ && is_done()) return true;
    if (!has_view_ && !target_.is_command()) show_progress();
    return target_.has_exited() &&
           (!options_.wait_for_children || (sampler_ ? sampler_->all_exited() : heap_source_->all_exited()));
  };
  target_.wait(is_over, deadline, has_view_ || options_.wait_for_children ? kTick / 10 : kTick);
}

void Session::show_progress() {
  const Collector::Progress& progress = collector_.progress();
  const int64_t samples = progress.samples;
  const std::string whole =
      samples == 0 ? "" : fmt::format(", {} whole", percent_text(std::min(samples, progress.whole.load()), samples));
  console_.status(fmt::format("recording for {:.0f} s: {} samples{}, {} lost; Ctrl-C ends it",
                              to_seconds(now() - start_), with_separators(samples), whole,
                              with_separators(progress.lost)));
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

void Session::describe(Profile& profile, RunFacts facts) {
  options_.output.apply_to(profile, warnings_);
  profile.start_time = start_time_;
  profile.duration = duration_ > 0 ? duration_ : now() - start_;
  profile.period_type = profile.value_types.back();
  facts.command = options_.command;
  facts.pids = target_.pids();
  facts.exit_status = target_.status();
  facts.warnings = warnings_.all();
  profile.facts = std::move(facts);
  if (!has_view_) console_.show(warnings_);
}

Profile Session::recent_profile() {
  std::unique_lock pause = recorder_->catch_up_and_pause();
  const Recording recent = collector_.recording().since(seen_);
  Profile profile = name_samples(recent, std::move(pause));
  profile.duration = now() - std::exchange(seen_until_, now());
  return profile;
}

Profile Session::sampled_profile() {
  if (!recorder_) return name_samples(collector_.recording(), {});
  std::unique_lock pause = recorder_->catch_up_and_pause();
  const Recording so_far = collector_.recording();
  return name_samples(so_far, std::move(pause));
}

Profile Session::name_samples(const Recording& recording, std::unique_lock<std::mutex> pause) {
  std::vector<std::string> hints = jit_.hints();
  std::vector<std::vector<int64_t>> times;
  for (const Recording::Tally& tally :
       std::span(recording.tallies()).first(wait_source_ ? recording.tallies().size() : 0)) {
    const bool is_kept = tally.key.is_waiting || tally.key.end == WalkEnd::kLost || !options_.is_off_cpu_only;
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
  facts.sampler = dynamic_cast<PtraceSource*>(sampler_.get()) != nullptr ? "ptrace" : "perf";
  if (wait_source_) facts.event = options_.is_off_cpu_only ? "off-cpu" : "wall-clock";
  if (!options_.hint.empty()) facts.hints.push_back(options_.hint);
  if (options_.sampling.event->is_clock() && recorder_) {  // The kernel's own count is read only at the end.
    facts.cpu_time = total_of(profile, profile.value_index("cpu"));
  } else if (options_.sampling.event->is_clock()) {
    for (const auto& [pid, total] : sampler_->totals()) facts.cpu_time += total;
  }
  describe(profile, std::move(facts));
  return profile;
}

Profile Session::heap_profile(int64_t snapshot, std::unique_lock<std::mutex> pause) {
  const int32_t root = target_.pids().front();
  HeapBook::Extract extract = heap_->extract(snapshot, {.pid = root, .process_name = collector_.name_of_root(root)});
  RunFacts facts{.event = "heap",
                 .stack_size = options_.heap->stack_limit,
                 .hints = jit_.hints(),
                 .heap = std::move(extract.facts)};
  Profile profile = symbolizer_.name({extract.recording, modules_, jit_, &extract.values, [&] { pause = {}; }});
  drop_allocator_frames(profile);
  profile.value_types = HeapBook::value_types();
  profile.default_value = snapshot > 0 ? "inuse_space" : "";
  profile.period = options_.heap->interval;
  describe(profile, std::move(facts));
  return profile;
}

}  // namespace prof
