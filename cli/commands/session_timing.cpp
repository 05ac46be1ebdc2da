// The part of a Session that keeps to the timetable while the target runs.
#include <fmt/format.h>
#include <malloc.h>

#include <csignal>

#include "cli/commands/session.h"
#include "core/base/limits.h"
#include "core/profile/view/display_text.h"

namespace prof {

bool Session::is_over(const Watchers& watchers) {
  if (is_short_of_cpu_time()) {
    warnings_.add("the recording ended early, since prof was running out of its own CPU time; raise `ulimit -t`");
    return true;
  }
  if (watchers.on_tick) watchers.on_tick();
  if (has_view_ && watchers.is_done()) return true;
  if (!has_view_ && !target_.is_command()) show_progress();
  if (!target_.has_exited()) return false;
  return !options_.wait_for_children || (sampler_ ? sampler_->all_exited() : heap_source_->all_exited());
}

void Session::wait_for_end(const Watchers& watchers) {
  constexpr Nanoseconds kTick = 250 * kMillisecond;
  Timetable timetable(options_.timing, start_);
  bool wants_change = false;
  if (!heap_ && !has_view_) target_.on_signal(SIGUSR2, [&] { wants_change = !wants_change; });
  for (bool has_ended = false; !has_ended;) {
    const auto is_news = [&] {
      has_ended = is_over(watchers);
      return has_ended || wants_change;
    };
    const Nanoseconds tick = has_view_ || options_.wait_for_children ? kTick / 10 : kTick;
    if (target_.wait(is_news, timetable.next(), tick) == Target::End::kSignal || has_ended) break;
    if (std::exchange(wants_change, false)) {
      if (timetable.has_started()) {
        set_paused(!is_paused_);
      } else {
        begin_sampling();
        timetable.start(now());
      }
      console_.say(is_paused_ ? "paused; SIGUSR2 resumes" : "recording; SIGUSR2 pauses");
    }
    switch (timetable.take_due(now())) {
      case Timetable::Due::kNothing: break;
      case Timetable::Due::kStart: begin_sampling(); break;
      case Timetable::Due::kCheckpoint: write_checkpoint(watchers, timetable); break;
      case Timetable::Due::kPeriod: end_period(watchers); break;
      case Timetable::Due::kEnd: has_ended = true; break;
    }
  }
  target_.on_signal(SIGUSR2, {});
  if (!timetable.has_started()) warnings_.add("the recording ended before --delay was over; shorten it");
}

void Session::show_progress() {
  const Collector::Progress& progress = collector_.progress();
  const int64_t samples = progress.samples;
  const std::string whole =
      samples == 0 ? "" : fmt::format(", {} whole", percent_text(std::min(samples, progress.whole.load()), samples));
  console_.status(fmt::format("{}: {} samples{}, {} lost; Ctrl-C ends it",
                              is_paused_ ? "paused" : fmt::format("recording for {:.0f} s", to_seconds(now() - start_)),
                              with_separators(samples), whole, with_separators(progress.lost)));
}

// The kernel's count is read first, so that all the samples that it stands for have been collected by the end.
std::unique_lock<std::mutex> Session::settle() {
  const std::map<int32_t, int64_t> counts = totals();
  std::unique_lock pause = recorder_->catch_up_and_pause();
  span_.counted += collector_.account_for(counts, sampler_->period());
  note_time();
  return pause;
}

void Session::note_time() {
  const Nanoseconds time = now();
  if (!is_paused_) span_.duration += time - noted_until_;
  noted_until_ = time;
}

void Session::set_paused(bool is_paused) {
  reaped_before_.reset();
  const std::unique_lock pause = settle();
  collector_.set_paused(is_paused_ = is_paused);
  sampler_->set_paused(is_paused);
}

void Session::begin_sampling() {
  set_paused(false);
  span_.start_time = now(CLOCK_REALTIME);
  start_ = now();
  observer_.start();
}

void Session::write_checkpoint(const Watchers& watchers, Timetable& timetable) {
  const Nanoseconds began = now();
  Profile profile = sampled_profile();
  profile.facts.hints.emplace_back("this is a checkpoint: the recording went on after it, or prof was killed");
  watchers.on_checkpoint(profile);
  if (timetable.note_checkpoint(began, now()))
    warnings_.add("checkpoints were spaced out, since each took long; for a long recording use --every");
}

void Session::end_period(const Watchers& watchers) {
  {
    std::unique_lock pause = settle();
    has_ended_a_period_ = true;
    jit_.read_files();
    const Collector::Period period = collector_.end_period(recorder_->collected_until());
    const Span span = std::exchange(span_, {});
    for (const auto& module : period.released) symbolizer_.forget(*module);
    jit_.release_before(period.start, collector_.processes());
    // A JVM names its code only when it is asked, and needs a second or so to answer.
    jit_.ask_again_by(now() + std::max(options_.timing.every.value_or(0) - 2 * kSecond, 3 * kSecond));
    const Profile profile = name_samples(period.recording, span, std::move(pause));
    observer_.start();
    console_.show(warnings_);
    watchers.on_period(profile);
  }
  malloc_trim(0);
}

}  // namespace prof
