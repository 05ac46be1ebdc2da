#include "core/deliver/session.h"

#include <csignal>

#include "core/base/limits.h"

namespace prof {
namespace {

constexpr Nanoseconds kTick = 250 * kMillisecond;
/// Each cut that waits to be delivered holds its samples, so no more are asked for while there are this many.
constexpr int64_t kLongestBacklog = 2;
constexpr int64_t kMostLateWishes = 16;

}  // namespace

Session::Session(const Plan& plan, Target& target, JitSwitches& switches, HeapRing* ring, Destinations& destinations,
                 Warnings& warnings, Audience audience)
    : plan_(plan),
      target_(target),
      destinations_(destinations),
      warnings_(warnings),
      delivery_(destinations, warnings, std::move(audience), Target::wake),
      sources_(plan, target, ring, modules_, warnings),
      pipeline_(plan, modules_, switches, warnings, {std::bind_front(&Delivery::prepare, &delivery_), &pacing_}),
      observer_(plan, target, switches.launch(), pipeline_) {
  sources_.aim(pipeline_);
  warnings.keep_for_good();
}

Session::~Session() {
  recorder_.reset();
  delivery_.stop();
}

void Session::start_threads() {
  const CutRequest start{Occasion::kStart};
  observer_.look(start);
  Cut nothing = pipeline_.cut(start);
  observer_.describe(nothing, start);
  if (destinations_.plan().timing.delay) {
    sources_.set_paused(true);
    pipeline_.cut({Occasion::kPause});
  }
  recorder_ = std::make_unique<Recorder>(
      sources_.events(), pacing_,
      Recorder::Stages{std::bind_front(&Sources::measure, &sources_), std::bind_front(&Sources::count, &sources_),
                       [this](std::span<const Event> events) { pipeline_.take(events); },
                       std::bind_front(&Session::cut_and_deliver, this),
                       std::bind_front(&Session::note_early_end, this), std::bind_front(&Delivery::close, &delivery_)});
  delivery_.start();
}

// This and the next are called on the unwinding thread.
void Session::cut_and_deliver(const CutRequest& request) {
  observer_.look(request);
  const auto deliver = [&](Cut cut) {
    sources_.describe(cut.profile);
    observer_.describe(cut, request);
    delivery_.take(std::move(cut));
  };
  if (request.occasion == Occasion::kEnd) {
    if (request.exit_status && !plan_.has_scope() && !plan_.waits_for_children && sources_.has_survivors())
      observer_.warn_of_survivors(warnings_);
    CutRequest beside = request;
    beside.occasion = Occasion::kBeside;
    if (plan_.heap && plan_.measure != Measure::kNothing) deliver(pipeline_.cut(beside));
  }
  deliver(pipeline_.cut(request));
}

void Session::note_early_end(const std::exception_ptr& failure) {
  if (!failure) return;
  Target::wake();
  try {
    std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    warnings_.add("the recording ended early, since prof ran out of memory; raise `ulimit -v` or `ulimit -d`");
  } catch (const std::exception& error) {
    has_broken_down_ = true;
    warnings_.add("the recording ended early: " + explain(error));
  }
}

void Session::wish(Occasion occasion) {
  (occasion == Occasion::kSave ? wants_save_ : wants_end_) = true;
  Target::wake();
}

CutRequest Session::request_for(Occasion occasion) {
  CutRequest request{.occasion = occasion, .exit_status = target_.status(), .run_delay = target_.run_delay()};
  if (target_.is_command() && !target_.scope())
    request.charged =
        request.exit_status ? cpu_of_reaped_commands() - reaped_before_ : cpu_time_of(target_.pids().front());
  return request;
}

void Session::ask(Occasion occasion) {
  ++asked_;
  recorder_->request(request_for(occasion));
}

void Session::ask_for_wishes(int64_t longest_backlog) {
  for (; backlog() < longest_backlog && snapshots_wanted_ > 0; --snapshots_wanted_) ask(Occasion::kSnapshot);
  if (backlog() < longest_backlog && wants_save_.exchange(false)) ask(Occasion::kSave);
}

bool Session::is_over() {
  if (is_short_of_cpu_time()) {
    warnings_.add("the recording ended early, since prof was running out of its own CPU time; raise `ulimit -t`");
    return true;
  }
  return wants_end_ || recorder_->is_stopping() || delivery_.is_done() ||
         (target_.has_exited() && (!plan_.waits_for_children || sources_.all_exited()));
}

void Session::toggle_pause(Timetable& timetable) {
  if (timetable.has_started()) {
    is_paused_ = !is_paused_;
  } else {
    timetable.start(now());
    ask(Occasion::kStart);
  }
  ask(is_paused_ ? Occasion::kPause : Occasion::kResume);
}

// Returns whether the recording goes on.
bool Session::keep_to(Timetable& timetable) {
  if (checkpoint_began_ && backlog() == 0) {
    if (timetable.note_checkpoint(*checkpoint_began_, now()))
      warnings_.add("checkpoints were spaced out, since each took long; for a long recording use --every");
    checkpoint_began_.reset();
  }
  const Timetable::Due due = timetable.take_due(now());
  if (due == Timetable::Due::kStart) ask(Occasion::kStart);
  if (due == Timetable::Due::kRefresh && backlog() == 0) ask(Occasion::kRecent);
  if (due == Timetable::Due::kPeriod && backlog() < kLongestBacklog) ask(Occasion::kPeriod);
  if (due == Timetable::Due::kCheckpoint && destinations_.outputs().has_files()) {
    checkpoint_began_ = now();
    ask(delivery_.takes_increment() ? Occasion::kIncrement : Occasion::kCheckpoint);
  }
  return due != Timetable::Due::kEnd;
}

void Session::run() {
  const Timing& timing = destinations_.plan().timing;
  const Nanoseconds tick = timing.refresh || plan_.waits_for_children ? kTick / 10 : kTick;
  start_threads();
  Timetable timetable(timing, progress().start);
  target_.start();
  while (!is_over() && keep_to(timetable)) {
    ask_for_wishes(kLongestBacklog);
    delivery_.stand_in();
    const int signal_number = target_.wait(std::min(timetable.next().value_or(INT64_MAX), now() + tick));
    if (asks_to_end(signal_number)) break;
    if (signal_number == SIGUSR1 && plan_.heap) ++snapshots_wanted_;
    if (signal_number == SIGUSR2 && !plan_.heap && !timing.refresh) toggle_pause(timetable);
  }
  if (!timetable.has_started()) warnings_.add("the recording ended before --delay was over; shorten it");
}

bool Session::finish() {
  ask_for_wishes(backlog() + kMostLateWishes);
  delivery_.note_end();
  recorder_->stop(request_for(Occasion::kEnd));
  for (; !delivery_.is_done(); delivery_.stand_in()) {
    if (const int signal_number = target_.wait(now() + kTick); asks_to_end(signal_number))
      delivery_.interrupt(signal_number);
  }
  recorder_.reset();
  delivery_.stop();
  delivery_.check();
  return !has_broken_down_ && !destinations_.has_failed();
}

}  // namespace prof
