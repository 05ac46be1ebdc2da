#include "core/record/books/sample_book.h"

#include <cmath>

#include "core/profile/view/statistics.h"

namespace prof {

uint32_t SampleBook::add(const SampleEvent& sample, Nanoseconds time, Thread thread, const RawStack& stack,
                         bool is_alone) {
  const bool may_wait = plan_.has_waits() && thread.tid != 0;
  const Recording::Key key = recording_.key_of(stack, std::move(thread));
  const uint32_t tally = stack.join ? review_.tally_of(recording_, key, *stack.join, seams_)
                         : is_alone ? recording_.add_tally(key)
                                    : recording_.tally_of(key);
  // Even in a pause, it may be the stack of a wait that lasts beyond that.
  if (may_wait) wait_stacks_.note_sample(sample.tid, tally);
  if (may_wait && sample.count > 0) wait_stacks_.remember(sample.tid, WaitEvent::kPreempted);
  if (progress_.is_paused) return tally;
  recording_.add(tally, sample.count, sample.weight, time);
  sampled_ += sample.weight;
  progress_.samples += sample.count;
  if (recording_.tallies()[tally].key.end == WalkEnd::kWhole) progress_.whole += sample.count;
  return tally;
}

void SampleBook::add(const WaitEvent& wait, Nanoseconds time, Thread thread) {
  if (wait.has_stack) wait_stacks_.remember(wait.tid, wait.kind);
  if (progress_.is_paused) return;
  const auto waiting = [&](Recording::Key key) {
    key.stack = recording_.add_frame(key.stack, {.kind = RawFrame::Kind::kWaiting});
    key.thread = recording_.add_thread(std::move(thread));
    return key;
  };
  const std::optional<uint32_t> stack = wait_stacks_.find(wait);
  const uint32_t tally = stack
                             ? review_.tally_like(recording_, *stack, waiting, seams_)
                             : recording_.tally_of(waiting({.end = wait.is_lost ? WalkEnd::kLost : WalkEnd::kUnread}));
  recording_.add(tally, wait.count, wait.weight, time,
                 wait.is_lost       ? ThreadState::kOffCpu
                 : wait.is_runnable ? ThreadState::kRunnable
                                    : ThreadState::kBlocked);
}

void SampleBook::add(const LossEvent& loss, Nanoseconds time, const std::string* name) {
  accounts_.add_doubt(loss.most - loss.weight);
  if (loss.count == 0 && loss.tid == 0) return;
  accounts_.add_sampled(loss.pid, loss.weight);
  wait_stacks_.lose_sample(loss.tid);
  if (progress_.is_paused || loss.count == 0) return;
  const uint32_t thread =
      recording_.add_thread({std::max(loss.pid, 0), 0, name != nullptr ? *name : accounts_.name_of_root(loss.pid)});
  recording_.add(recording_.tally_of({.thread = thread, .end = WalkEnd::kLost}), loss.count, loss.weight, time);
  sampled_ += loss.weight;
  progress_.lost += loss.count;
}

void SampleBook::correct(uint32_t tally, const RawStack& stack) {
  recording_.rekey(tally, {recording_.add_stack(stack.frames), recording_.tallies()[tally].key.thread, stack.end});
}

void SampleBook::revise() {
  if (review_.revise(recording_, seams_)) shown_.reset();  // The checkpoint has callers that are no longer believed.
}

GapTimes::Reading SampleBook::reading_at(const CutRequest& request) const {
  GapTimes::Reading reading{request.time, -request.exit_time, accounts_.sampled()};
  for (const auto& [pid, total] : request.totals) reading.counted += total;
  return reading;
}

void SampleBook::add_gaps(Recording& recording, std::span<const Accounts::Gap> gaps, Nanoseconds since,
                          const CutRequest& request) const {
  int64_t whole = 0;
  for (const Accounts::Gap& gap : gaps) whole += gap.weight;
  if (whole == 0) return;
  const std::vector<GapTimes::Share> shares = gap_times_.shares(whole, since, reading_at(request));
  const auto count_of = [&](int64_t weight) { return (weight + request.period / 2) / request.period; };
  for (const Accounts::Gap& gap : gaps) {
    const auto add = [&](WalkEnd end, int64_t from, int64_t to) {
      if (from == to) return;
      const uint32_t tally = recording.tally_of({.thread = recording.add_thread({gap.pid, 0, gap.name}), .end = end});
      int64_t booked = from;
      for (const auto& [time, until] : shares) {
        const int64_t passed = until == 1 ? to : from + std::llround(until * static_cast<double>(to - from));
        if (passed - booked < request.period && until < 1) continue;
        recording.add(tally, count_of(passed) - count_of(booked), passed - booked, time, ThreadState::kUnknown);
        booked = passed;
      }
    };
    add(WalkEnd::kLost, 0, gap.lost);
    add(WalkEnd::kUnsampled, gap.lost, gap.weight);
  }
}

void SampleBook::settle(const CutRequest& request) {
  const Accounts::Balance balance = accounts_.settle(request.totals, request.period);
  if (progress_.is_paused) {
    accounts_.write_off();
  } else {
    add_gaps(recording_, balance.gaps, 0, request);
    counted_ += balance.counted;
  }
  gap_times_.restart(reading_at(request));
  shown_.reset();
}

// It settles nothing, so that the recording ends as it would have without it.
Recording SampleBook::preview(const CutRequest& request, Occasion& occasion, int64_t& counted) {
  if (occasion == Occasion::kIncrement && !shown_) occasion = Occasion::kCheckpoint;
  const bool is_increment = occasion == Occasion::kIncrement;
  Recording part = is_increment ? recording_.take_new() : recording_;
  std::map<int32_t, Accounts::Gap> shown;
  if (is_increment) shown = std::move(*shown_);
  Accounts::Balance balance =
      progress_.is_paused ? Accounts::Balance{} : Accounts(accounts_).settle(request.totals, request.period);
  for (Accounts::Gap& gap : balance.gaps) {
    Accounts::Gap& before = shown[gap.pid];
    gap.weight = std::max<int64_t>(gap.weight - before.weight, 0);
    gap.lost = std::clamp<int64_t>(gap.lost - before.lost, 0, gap.weight);
    before.weight += gap.weight;
    before.lost += gap.lost;
  }
  add_gaps(part, balance.gaps, is_increment ? shown_until_ : 0, request);
  counted = counted_ + balance.counted;
  if (occasion == Occasion::kSave) return part;
  shown_ = std::move(shown);
  shown_until_ = request.time;
  recording_.mark();
  return part;
}

// A wait may be counted at the stack of a sample in an earlier period.
Recording SampleBook::end_period() {
  Recording ended = std::exchange(recording_, {});
  review_ = {};
  wait_stacks_.renumber([&](uint32_t old) { return recording_.adopt(ended, old); });
  counted_ = sampled_ = 0;
  return ended;
}

void SampleBook::set_values(Cut& cut) const {
  cut.profile.value_types = plan_.sampled_types();
  if (!plan_.has_waits()) return;
  std::vector<bool> is_kept;
  for (Sample& sample : cut.profile.samples) {
    const bool is_waiting = sample.stack != StackTable::kEmpty &&
                            cut.frames[cut.profile.stacks[sample.stack].frame].kind == RawFrame::Kind::kWaiting;
    sample.values = {sample.values[0], is_waiting ? 0 : sample.values[1], sample.values[1] / kMicrosecond};
    is_kept.push_back(is_waiting || plan_.measurement == Measurement::kWall);
  }
  cut.profile.keep_samples(is_kept);
}

Cut SampleBook::cut(const CutRequest& request) {
  // The samples of a CPU's counter at a frequency differ in weight, so what they have missed is counted in average
  // ones.
  CutRequest sized = request;
  if (sized.period == 0) sized.period = accounts_.sampled() / std::max<int64_t>(progress_.samples, 1);
  Occasion occasion = request.occasion;
  const bool is_preview = is_checkpoint(occasion) || occasion == Occasion::kSave;
  if (!is_preview) settle(sized);
  int64_t counted = counted_;
  const int64_t sampled = sampled_;
  Cut cut = (is_preview                      ? preview(sized, occasion, counted)
             : occasion == Occasion::kRecent ? recording_.take_new()
             : occasion == Occasion::kPeriod ? end_period()
                                             : std::move(recording_))
                .into_cut();
  cut.occasion = occasion;
  set_values(cut);
  if (!plan_.sampling.event->is_clock()) return cut;
  cut.profile.facts.cpu_time = occasion == Occasion::kRecent ? total_of(cut.profile, 1)
                               : counted > 0                 ? counted
                                                             : sampled;
  return cut;
}

}  // namespace prof
