// The sampled blocks that are live, and the totals of the sites that allocated them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <map>
#include <vector>

#include "core/profile/heap_facts.h"
#include "core/source/events.h"

namespace prof {

/// Sites are numbered by the caller, from 0. One thread at a time may use it.
class Ledger {
 public:
  /// Estimates: each sample stands for as many like it as were probably passed over.
  struct Amount {
    double objects = 0;
    double bytes = 0;
  };
  struct Totals {
    Amount allocated;
    Amount live;
    double bytes_at_peak = 0;
    double temporary_objects = 0;
  };

  Ledger(int64_t interval, Nanoseconds start) : interval_(interval), start_(start) {}

  void allocate(int32_t pid, const Block& block, uint32_t site, Nanoseconds time);
  void release(const ReleaseEvent& release, Nanoseconds time);
  /// What it still has counts no longer towards the peak, and if it `leaves_blocks`, as live at its exit.
  void end_process(int32_t pid, Nanoseconds time, bool leaves_blocks = true);
  /// Any block from before `time` may have been freed unseen.
  void doubt(Nanoseconds time) { doubted_until_ = time; }
  /// Whether the process's latest unmapping took something that was in the ledger.
  bool has_just_unmapped(int32_t pid) const;

  /// By site. Live is what is certain to be so now, and with `counts_exited` also what processes had at their exit.
  std::vector<Totals> totals(bool counts_exited) const;
  /// The site's part of the timeline and of the sizes.
  std::vector<HeapPoint> points_of(uint32_t site) const;
  /// Fills in the sizes, the timeline, the errors and what is in doubt.
  void describe(HeapFacts& facts, bool counts_exited) const;

  double live_bytes() const { return live_bytes_; }
  /// Draws the timeline out to `time`.
  void note_level(Nanoseconds time);
  /// One that starts at `time` with only the blocks that are live here. `renumber` is called with the site of each.
  Ledger carried_over(Nanoseconds time, absl::FunctionRef<uint32_t(uint32_t)> renumber) &&;

 private:
  struct Held {
    int64_t size = 0;
    Nanoseconds time = 0;
    uint32_t site = 0;
    bool is_exact = false;
  };
  struct Holdings {
    absl::flat_hash_map<uint64_t, Held> blocks;
    std::map<uint64_t, Held> mappings;
    bool has_just_unmapped = false;
  };
  /// What has happened to a site's bytes in one step of the timeline.
  struct Step {
    size_t number = 0;
    double change = 0;
    double left_at_exit = 0;
  };
  struct Site {
    Totals totals;  ///< Without `live`.
    Amount left_at_exit;
    double live_bytes = 0;
    /// If this is not the current peak's number, nothing has changed since the peak, and `live_bytes` holds for it.
    uint64_t peak = 0;
    std::vector<Step> steps;
    std::vector<std::pair<uint8_t, Amount>> sizes;
  };

  Amount amount_of(const Held& held) const;
  double variance_of(const Held& held) const;
  /// `sign` is 1 or -1.
  void change_live(const Held& held, int sign, Nanoseconds time);
  void join_steps();
  bool unmap(Holdings& holdings, const Block& block, Nanoseconds time);
  template <class AnyHoldings, class Take>
  static void for_each_held(AnyHoldings& holdings, Take take);

  int64_t interval_;
  Nanoseconds start_;
  std::vector<Site> sites_;
  absl::flat_hash_map<int32_t, Holdings> processes_;
  double live_bytes_ = 0;
  double live_variance_ = 0;
  double allocated_variance_ = 0;
  double exit_variance_ = 0;
  struct Peak {
    uint64_t number = 0;
    double bytes = 0;
    double variance = 0;
    Nanoseconds time = 0;
  } peak_;
  Nanoseconds doubted_until_ = -1;
  double doubted_at_exit_ = 0;
  std::array<Amount, 64> sizes_{};
  Nanoseconds step_ = 100 * kMicrosecond;
  std::vector<double> levels_;  ///< The most that was live in each step.
  double last_level_ = 0;
};

}  // namespace prof
