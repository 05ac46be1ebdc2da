// Samples before naming: a prefix tree of raw frames, with a tally for each thread that was seen at each stack.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "core/base/clock.h"
#include "core/base/walk_end.h"
#include "core/profile/profile.h"

namespace prof {

struct RawFrame {
  enum class Kind : uint8_t {
    kFile,       ///< `owner` is a module's id. `address` is an ELF address, or a file offset if the file is unreadable.
    kKernel,     ///< `address` is the kernel's own.
    kAnonymous,  ///< `owner` is a process image's id, and `address` lies in that process.
  };

  /// Within the instruction that was running: for a caller, one less than the return address.
  uint64_t address = 0;
  uint32_t owner = 0;
  Kind kind = Kind::kFile;

  friend bool operator==(const RawFrame&, const RawFrame&) = default;
  template <class H>
  friend H AbslHashValue(H hash, const RawFrame& frame) {
    return H::combine(std::move(hash), frame.address, uint64_t{frame.owner} << 8 | static_cast<uint8_t>(frame.kind));
  }
};

/// One thread at a time may use it.
class Recording {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Node {
    uint32_t parent = kRoot;
    uint32_t frame = 0;  ///< An index into frames().
    uint32_t first_child = kRoot;
  };

  /// What must match for two samples to be counted together.
  struct Key {
    uint32_t leaf = kRoot;  ///< An index into nodes().
    uint32_t thread = 0;    ///< An index into threads().
    uint32_t seam = 0;      ///< For a stitched stack, how many frames came from the sample itself.
    WalkEnd end = WalkEnd::kWhole;
    Stitch stitch = Stitch::kNone;
    bool is_waiting = false;
    uint8_t grounds = 0;  ///< Stitched samples that rest on different evidence are judged apart.

    friend bool operator==(const Key&, const Key&) = default;
    template <class H>
    friend H AbslHashValue(H hash, const Key& key) {
      return H::combine(std::move(hash), uint64_t{key.leaf} << 32 | key.thread, key.seam, key.end, key.stitch,
                        key.is_waiting, key.grounds);
    }
  };

  struct Tally {
    Key key;
    int64_t count = 0;
    int64_t weight = 0;
  };

  uint32_t add_thread(Thread thread);
  /// The node at which `leaf_first` ends.
  uint32_t add_stack(std::span<const RawFrame> leaf_first);
  /// Returns the index of the tally.
  uint32_t add(const Key& key, int64_t count, int64_t weight);
  /// The tally's samples, past and future, count under `key` from now on.
  void rekey(uint32_t tally, const Key& key) { tallies_[tally].key = key; }
  /// The names of anonymous frames depend on the time, so each sample that has any must also be noted with this.
  /// Beyond `most` for one tally, a fair choice among them is kept.
  void add_time(uint32_t tally, Nanoseconds time, size_t most = SIZE_MAX);
  std::span<const Nanoseconds> times_of(uint32_t tally) const;

  /// The key of one of another recording's tallies, with its stack added here. The thread is left as it is.
  Key adopt(const Recording& other, uint32_t tally);
  /// The samples that have come since `seen` was last passed, which is then brought up to date.
  Recording since(std::vector<Tally>& seen) const;

  const std::vector<RawFrame>& frames() const { return frames_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<Thread>& threads() const { return threads_; }
  const std::vector<Tally>& tallies() const { return tallies_; }

 private:
  uint32_t child(uint32_t parent, const RawFrame& frame);

  std::vector<RawFrame> frames_;
  std::deque<Node> nodes_{Node{}};
  std::vector<Thread> threads_;
  std::vector<Tally> tallies_;
  absl::flat_hash_map<RawFrame, uint32_t> frame_ids_;
  /// By parent and frame. Most nodes only ever have one child, so this stays far smaller than the tree.
  absl::flat_hash_map<uint64_t, uint32_t> later_children_;
  absl::flat_hash_map<Key, uint32_t> tally_ids_;
  absl::flat_hash_map<uint32_t, std::vector<Nanoseconds>> times_;
  /// The previous stack, root first. Most of the next one is the same and needs no look-up.
  std::vector<std::pair<RawFrame, uint32_t>> previous_;
};

}  // namespace prof
