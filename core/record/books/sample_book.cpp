#include "core/record/books/sample_book.h"

#include <cmath>

#include "core/profile/view/statistics.h"

namespace prof {

uint32_t SampleBook::add(const SampleEvent& sample, Nanoseconds time, Thread thread, const RawStack& stack,
                         bool is_alone) {
  const bool may_wait = plan_.has_waits() && thread.tid != 0 && !sample.is_belated;
  Recording::Key key = recording_.key_of(stack, std::move(thread));
  key.page_bits = plan_.sampling.reports_page_sizes ? sample.page_bits : 0;
  const uint32_t tally = stack.join ? review_.tally_of(recording_, key, *stack.join, seams_)
                         : is_alone ? recording_.add_tally(key)
                                    : recording_.tally_of(key);
  // Even in a pause, it may be the stack of a wait that lasts beyond that.
  if (may_wait) wait_stacks_.of(sample.tid).latest = tally;
  if (may_wait && sample.count > 0) wait_stacks_.of(sample.tid).by_kind[WaitEvent::kPreempted] = {tally};
  if (progress_.is_paused) return tally;
  recording_.add(tally, sample.count, sample.weight, time);
  sampled_ += sample.weight;
  progress_.samples += sample.count;
  if (recording_.tallies()[tally].key.end == WalkEnd::kWhole) progress_.whole += sample.count;
  return tally;
}

uint32_t SampleBook::labelled(uint32_t tally, std::string_view label) {
  const auto add_label = [&](Recording::Key key) {
    key.stack = recording_.add_frame(key.stack, RawFrame::of_label(label));
    return key;
  };
  return review_.tally_like(recording_, tally, add_label, seams_);
}

// Without a snapshot, the best that is known is where the waker was during the wait. So it is for an interpreter, whose
// frames such a snapshot lacks. Failing that the wait was short, and is one of many.
uint32_t SampleBook::tally_of_waker(const WakeEvent& wake, Thread thread, const RawStack* stack,
                                    WaitStacks::Thread& woken) {
  constexpr size_t kMostPairs = 256;
  const WaitStacks::Thread* waker = wait_stacks_.find(wake.waker.tid);
  if (wake.was_sampled_meanwhile && waker != nullptr && waker->latest) {
    const auto has_own_frames = [&](uint32_t tally) {
      return std::ranges::count(recording_.frames_of(recording_.tallies()[tally].key.stack), RawFrame::Kind::kManaged,
                                &RawFrame::kind) > 0;
    };
    if (stack == nullptr || (!stack->has_generated_code && has_own_frames(*waker->latest)))
      return labelled(*waker->latest, kEarlierLabel);
  }
  const std::pair pair(woken.latest.value_or(0), wake.waker.tid);
  if (stack != nullptr) {
    if (woken.wakers.size() > kMostPairs) woken.wakers.clear();
    return woken.wakers[pair] =
               labelled(recording_.tally_of(recording_.key_of(*stack, std::move(thread))), kWakingLabel);
  }
  if (const auto known = woken.wakers.find(pair); known != woken.wakers.end()) return known->second;
  return labelled(recording_.tally_of({.thread = recording_.add_thread(std::move(thread)), .end = WalkEnd::kUnread}),
                  kWakingLabel);
}

void SampleBook::add(const WakeEvent& wake, Nanoseconds time, Thread thread, const RawStack* stack) {
  WaitStacks::Thread* woken = wait_stacks_.find(wake.woken);
  if (woken == nullptr || !woken->latest) return;
  woken->node = recording_.tallies()[*woken->latest].key.stack;
  woken->object = {wake.waker.pid, wake.object};
  const WaitStacks::Thread* waker = wait_stacks_.find(wake.waker.tid);
  const bool was_in_queue =
      waker != nullptr && (waker->node == woken->node || (wake.object != 0 && waker->object == woken->object));
  const Holders none;
  woken->latest_waker = woken->holders.pass_on(was_in_queue ? waker->holders : none, wake.began, time,
                                               tally_of_waker(wake, std::move(thread), stack, *woken));
}

// Empty if it has no stack. The end of a wait also settles who ended its earlier parts.
std::optional<WaitStacks::Wait> SampleBook::stacks_of(const WaitEvent& wait, uint32_t thread) {
  WaitStacks::Thread* own = wait_stacks_.find(wait.tid);
  if (own == nullptr || wait.is_lost) return std::nullopt;
  if (!wait.has_stack) {
    const auto known = own->by_kind.find(wait.kind);
    return known == own->by_kind.end() ? std::nullopt : std::optional(known->second);
  }
  std::optional<uint32_t> waker;
  if (wait.ending == WaitEvent::Ending::kWake) waker = own->latest_waker;
  if (wait.ending == WaitEvent::Ending::kOutside)
    waker = labelled(recording_.tally_of({.thread = thread}), kOutsideLabel);
  if (wait.ending != WaitEvent::Ending::kNotYet) {
    const std::optional<uint32_t> open = std::exchange(own->open_waker, std::nullopt);
    if (open && waker) recording_.set_waker(*open, *waker);
  } else if (!own->open_waker) {
    own->open_waker = recording_.add_open_waker();
  }
  if (!own->latest) return std::nullopt;
  return own->by_kind[wait.kind] = {*own->latest, waker};
}

void SampleBook::add(const WaitEvent& wait, Nanoseconds time, Thread thread) {
  const uint32_t own_thread = recording_.add_thread(std::move(thread));
  const std::optional<WaitStacks::Wait> stacks = stacks_of(wait, own_thread);
  if (progress_.is_paused) return;
  uint32_t waker = stacks && stacks->waker ? recording_.waker_at(*stacks->waker) : kNoIndex;
  if (stacks && wait.ending == WaitEvent::Ending::kNotYet)
    waker = wait_stacks_.of(wait.tid).open_waker.value_or(kNoIndex);
  const auto waiting = [&](Recording::Key key) {
    key.stack = recording_.add_frame(key.stack, RawFrame::of_label(kWaitingLabel));
    key.thread = own_thread;
    key.waker = waker;
    return key;
  };
  const uint32_t tally = stacks
                             ? review_.tally_like(recording_, stacks->stack, waiting, seams_)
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
  if (WaitStacks::Thread* stacks = wait_stacks_.find(loss.tid)) stacks->latest.reset();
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

// The stack of a wait, and its waker, may be settled at any later time.
Cut SampleBook::take_part(absl::FunctionRef<void(std::span<const uint32_t>)> renumber) {
  const std::vector<bool> stays =
      plan_.has_waits() || plan_.heap
          ? std::vector<bool>{}
          : parting_.choose(recording_, [&](uint32_t tally) { return review_.judges(tally); });
  if (stays.empty()) return {Occasion::kPart};
  Recording rest;
  const std::vector<uint32_t> places = recording_.hand_on(rest, stays, parting_.room_for_times(stays.size()));
  review_.move_on(recording_, rest, places);
  renumber(places);
  shown_.reset();
  Cut cut = std::exchange(recording_, std::move(rest)).into_cut();
  cut.occasion = Occasion::kPart;
  set_values(cut);
  parting_.note_times(cut.profile.log->entries().size());
  return cut;
}

void SampleBook::set_values(Cut& cut) const {
  cut.profile.value_types = plan_.sampled_types();
  if (plan_.sampling.reports_page_sizes) {
    cut.profile.default_value = plan_.sampling.event->value_name;
    for (Sample& sample : cut.profile.samples)
      sample.values.resize(3, sample.values[1] * static_cast<int64_t>(page_size()));
  }
  if (!plan_.has_waits()) return;
  std::vector<bool> is_kept;
  for (Sample& sample : cut.profile.samples) {
    const bool is_waiting = sample.stack != StackTable::kEmpty &&
                            cut.frames[cut.profile.stacks[sample.stack].frame] == RawFrame::of_label(kWaitingLabel);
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
