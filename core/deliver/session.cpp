#include "core/deliver/session.h"

#include <csignal>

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
      recording_(plan, target, switches, ring, modules_, warnings,
                 {std::bind_front(&Delivery::prepare, &delivery_), std::bind_front(&Delivery::take, &delivery_),
                  std::bind_front(&Delivery::close, &delivery_)}) {}

Session::~Session() {
  recording_.join();
  delivery_.stop();
}

void Session::wish(Occasion occasion) {
  (occasion == Occasion::kSave ? wants_save_ : wants_end_) = true;
  Target::wake();
}

void Session::ask(Occasion occasion, bool is_wanted) {
  ++asked_;
  recording_.request(occasion, is_wanted);
}

void Session::ask_for_wishes(int64_t longest_backlog) {
  for (; backlog() < longest_backlog && snapshots_wanted_ > 0; --snapshots_wanted_)
    ask(plan_.heap ? Occasion::kSnapshot : Occasion::kPeriod, true);
  if (backlog() < longest_backlog && wants_save_.exchange(false)) ask(Occasion::kSave);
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
    if (takes_parts_) ask(Occasion::kPart);
    ask(delivery_.takes_increment() ? Occasion::kIncrement : Occasion::kCheckpoint);
  }
  return due != Timetable::Due::kEnd;
}

void Session::run() {
  const Timing& timing = destinations_.plan().timing;
  const Nanoseconds tick = timing.refresh || plan_.waits_for_children ? kTick / 10 : kTick;
  recording_.start(timing.delay.has_value());
  destinations_.resume(target_.scope() ? std::span<const int32_t>() : target_.pids());
  delivery_.start();
  Timetable timetable(timing, progress().start);
  recording_.start_target();
  while (!wants_end_ && !delivery_.is_done() && !recording_.is_over() && keep_to(timetable)) {
    ask_for_wishes(kLongestBacklog);
    delivery_.stand_in();
    const int signal_number = target_.wait(std::min(timetable.next().value_or(INT64_MAX), now() + tick));
    if (asks_to_end(signal_number)) break;
    if (signal_number == SIGUSR1 && takes_snapshots()) ++snapshots_wanted_;
    if (signal_number == SIGUSR2 && !plan_.heap && !timing.refresh) toggle_pause(timetable);
  }
  // A command may have asked, and exited, since the last wait.
  if (sigset_t pending; takes_snapshots() && sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1) == 1)
    ++snapshots_wanted_;
  if (!timetable.has_started()) warnings_.add("the recording ended before --delay was over; shorten it");
}

bool Session::finish() {
  ask_for_wishes(backlog() + kMostLateWishes);
  delivery_.note_end();
  recording_.stop();
  for (; !delivery_.is_done(); delivery_.stand_in()) {
    if (const int signal_number = target_.wait(now() + kTick); asks_to_end(signal_number))
      delivery_.interrupt(signal_number);
  }
  delivery_.stop();
  delivery_.check();
  return recording_.join() && !destinations_.has_failed();
}

}  // namespace prof
