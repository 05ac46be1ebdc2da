// The part of a recording that samples threads: where they ran, where they waited, and the time that no sample shows.
#pragma once

#include "core/record/books/accounts.h"
#include "core/record/books/gap_times.h"
#include "core/record/books/parting.h"
#include "core/record/books/stitch_review.h"
#include "core/record/books/wait_stacks.h"
#include "core/record/cut_request.h"
#include "core/record/plan.h"
#include "core/record/progress.h"

namespace prof {

/// While the progress says that it is paused, it counts nothing. One thread at a time may use it.
class SampleBook {
 public:
  /// The references must outlive it.
  SampleBook(const Plan& plan, const SeamStatistics& seams, Progress& progress)
      : plan_(plan), seams_(seams), progress_(progress) {}

  /// Returns its tally. With `is_alone`, no other sample will share that, so it can be corrected until the period ends.
  uint32_t add(const SampleEvent& sample, Nanoseconds time, Thread thread, const RawStack& stack,
               bool is_alone = false);
  void add(const WaitEvent& wait, Nanoseconds time, Thread thread);
  /// `thread` is the waker, and `stack` its own if the event has a snapshot; else null.
  void add(const WakeEvent& wake, Nanoseconds time, Thread thread, const RawStack* stack);
  /// `name` is its process's, or null.
  void add(const LossEvent& loss, Nanoseconds time, const std::string* name);
  void add(const CountEvent& count, Nanoseconds time) { gap_times_.add({time, count.total, accounts_.sampled()}); }
  void correct(uint32_t tally, const RawStack& stack);
  /// Judges its stitched stacks again.
  void revise();
  void forget_thread(int32_t tid) { wait_stacks_.forget(tid); }
  Accounts& accounts() { return accounts_; }

  /// Adds [unsampled] where over 1% of the request's totals since the last call is in no sample.
  void settle(const CutRequest& request);
  /// With the samples that the occasion calls for, and their values. An increment may come out as a checkpoint.
  Cut cut(const CutRequest& request);
  /// For Occasion::kPart. Unless it is empty, `renumber` is told the new number of each tally that stays.
  Cut take_part(absl::FunctionRef<void(std::span<const uint32_t>)> renumber);

 private:
  /// A tally like `tally`, with `label` as its leaf.
  uint32_t labelled(uint32_t tally, std::string_view label);
  uint32_t tally_of_waker(const WakeEvent& wake, Thread thread, const RawStack* stack, WaitStacks::Thread& woken);
  std::optional<WaitStacks::Wait> stacks_of(const WaitEvent& wait, uint32_t thread);
  GapTimes::Reading reading_at(const CutRequest& request) const;
  void add_gaps(Recording& recording, std::span<const Accounts::Gap> gaps, Nanoseconds since,
                const CutRequest& request) const;
  Recording preview(const CutRequest& request, Occasion& occasion, int64_t& counted);
  Recording end_period();
  void set_values(Cut& cut) const;

  const Plan& plan_;
  const SeamStatistics& seams_;
  Progress& progress_;
  Recording recording_;
  StitchReview review_;
  Parting parting_;
  WaitStacks wait_stacks_;
  Accounts accounts_;
  GapTimes gap_times_;
  // In this period: the kernel's count, as far as it is settled, and what the samples of running threads weigh.
  int64_t counted_ = 0;
  int64_t sampled_ = 0;
  /// By root, the gaps that the latest checkpoint and its increments show. Empty if no increment can follow those.
  std::optional<std::map<int32_t, Accounts::Gap>> shown_;
  Nanoseconds shown_until_ = 0;
};

}  // namespace prof
