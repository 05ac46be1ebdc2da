// Completes a walk that ran out of stack bytes. This is inference, and the walk is labelled as such.
#pragma once

#include <list>

#include "core/unwind/stitch/live_stack.h"
#include "core/unwind/stitch/seam_statistics.h"

namespace prof {

/// The rest of the stack can only be read after the sample, when it may be another. So the stitcher watches each seam:
/// it reads there after every sample of the thread, cut or not, and joins what was there both before and after.
/// One thread at a time may use it.
class Stitcher {
 public:
  struct Sample {
    const WalkTarget& target;
    const Registers& registers;
    const StackMemory& memory;
    int32_t tid = 0;
    /// Whether the thread is now asleep with the sample's very stack. May be empty.
    std::function<bool()> is_still_asleep;
  };

  /// A sample may be held back on purpose, for `longest_delay`. `clock` is the one that the samples are stamped by.
  Stitcher(Unwinder& unwinder, Nanoseconds longest_delay, std::function<Nanoseconds()> clock);

  static bool is_cut(const Walk& walk) { return walk.lacks_memory(); }

  /// Takes every walk, and may complete one that is cut. That stands only for as long as statistics() supports it.
  std::optional<Join> take(const Sample& sample, Walk& walk);

  const SeamStatistics& statistics() const { return statistics_; }
  void forget_thread(int32_t tid) { threads_.erase(tid); }

 private:
  /// A read that found a stack. Of its frames' mappings and rules, none may be used.
  struct Sighting {
    std::vector<Frame> frames;
    Nanoseconds time = 0;  ///< When it ended.
    Nanoseconds cost = 0;
    bool is_prompt = false;
    bool was_held_up =
        false;  ///< It took far longer than the last, and may have seen the stack of a much later moment.
  };
  struct Watch {
    CutWalk cut;  ///< The latest at this seam.
    Join join;
    std::array<Sighting, 3> sightings;  ///< Newest first. Between any two there was a sample.
    int samples_since = 0;
  };
  struct Thread {
    std::list<Watch> watches;                ///< The one that was last used comes first.
    Sighting last_whole{.is_prompt = true};  ///< It stands for the read before a seam's first sample.
    std::array<Nanoseconds, 3> samples{};    ///< The times of the latest, newest first.
  };

  std::optional<Join> stitch(const Sample& sample, Nanoseconds lately, Watch& watch, Walk& walk);
  std::optional<Join> join_by_history(const Sample& sample, Join join, size_t seam, std::span<const Frame> earlier);
  bool read(const Sample& sample, Watch& watch, size_t first_kept);

  LiveStack live_;
  Nanoseconds prompt_;  ///< A read that begins within this time of its sample can end a bracket.
  std::function<Nanoseconds()> now_;
  SeamStatistics statistics_;
  absl::flat_hash_map<int32_t, Thread> threads_;
  Walk extended_;
  Nanoseconds last_sweep_ = 0;
};

}  // namespace prof
