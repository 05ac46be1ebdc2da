// The samples of a recording as they come: raw stacks, a tally for each thread that was seen at each, and their times.
#pragma once

#include "core/record/raw_stack.h"

namespace prof {

/// One thread at a time may use it.
class Recording {
 public:
  /// What must match for two samples to be counted together.
  struct Key {
    uint32_t stack = StackTable::kEmpty;
    uint32_t thread = 0;
    WalkEnd end = WalkEnd::kWhole;
    Stitch stitch = Stitch::kNone;
    uint32_t waker = kNoIndex;  ///< Of a wait.
    uint8_t page_bits = 0;      ///< As in SampleEvent.

    friend bool operator==(const Key&, const Key&) = default;
    template <class H>
    friend H AbslHashValue(H hash, const Key& key) {
      return H::combine(std::move(hash), uint64_t{key.stack} << 32 | key.thread, key.end, key.stitch, key.waker,
                        key.page_bits);
    }
  };

  struct Tally {
    Key key;
    int64_t count = 0;
    int64_t weight = 0;
  };

  uint32_t add_thread(Thread thread) { return intern(threads_, thread_ids_, std::move(thread)); }
  /// Unless `seam` is 0, only that many of the frames came from the sample itself.
  uint32_t add_stack(std::span<const RawFrame> leaf_first, size_t seam = 0);
  Key key_of(const RawStack& stack, Thread thread) {
    return {add_stack(stack.frames, stack.seam), add_thread(std::move(thread)), stack.end, stack.stitch};
  }
  /// The stack in which `parent` has called `frame`.
  uint32_t add_frame(uint32_t parent, const RawFrame& frame, bool is_seam = false);
  std::vector<RawFrame> frames_of(uint32_t stack) const;

  uint32_t tally_of(const Key& key);
  /// One that no other sample will share, so that its key can be changed.
  uint32_t add_tally(const Key& key) { return append(tallies_, Tally{key}); }
  /// The tally's samples, past and future, count under `key` from now on.
  void rekey(uint32_t tally, const Key& key) { tallies_[tally].key = key; }
  /// A tally here with the stack and the thread of one of `other`'s.
  uint32_t adopt(const Recording& other, uint32_t tally) { return tally_of(adopt(other, other.tallies_[tally].key)); }
  Key adopt(const Recording& other, Key key);

  /// For a key: the waker that has the stack and the thread of `tally`.
  uint32_t waker_at(uint32_t tally) { return intern(wakers_, waker_ids_, tally); }
  /// For a wait that has not ended: one that is unknown until set_waker().
  uint32_t add_open_waker() { return append(wakers_, kNoIndex); }
  void set_waker(uint32_t waker, uint32_t tally) { wakers_[waker] = tally; }

  /// Adds to a tally. With no time, that stays out of the log.
  void add(uint32_t tally, int64_t count, int64_t weight, std::optional<Nanoseconds> time,
           ThreadState state = ThreadState::kRunning);

  /// The samples that have come since this or mark() was last called, at a cost that follows their number alone. If
  /// neither has been, that is all of them.
  Recording take_new();
  void mark() { new_.emplace(); }

  /// Moves the tallies that `moves` has true into `to`, with their samples, and gives the number of each there. The
  /// times of the others are coarsened as for a log of `most_entries`.
  std::vector<uint32_t> hand_on(Recording& to, const std::vector<bool>& moves, size_t most_entries);

  /// Its samples have two values, the count and the weight, and there is one for each tally. Those of a page
  /// whose size is known have its bytes as a third.
  Cut into_cut() &&;

  const StackTable& stacks() const { return stacks_; }
  const std::vector<RawFrame>& frames() const { return frames_; }
  const std::vector<Thread>& threads() const { return threads_; }
  const std::vector<Tally>& tallies() const { return tallies_; }

 private:
  std::vector<RawFrame> frames_;
  StackTable stacks_;
  std::vector<Thread> threads_;
  std::vector<Tally> tallies_;
  std::vector<uint32_t> wakers_;  ///< Each is a tally, or kNoIndex.
  absl::flat_hash_map<uint32_t, uint32_t> waker_ids_;
  SampleLog log_;
  std::optional<SampleLog> new_;
  absl::flat_hash_map<RawFrame, uint32_t> frame_ids_;
  absl::flat_hash_map<Thread, uint32_t> thread_ids_;
  absl::flat_hash_map<Key, uint32_t> tally_ids_;
  /// The previous stack, root first. Most of the next one is the same and needs no look-up.
  std::vector<std::pair<RawFrame, uint32_t>> previous_;
};

}  // namespace prof
