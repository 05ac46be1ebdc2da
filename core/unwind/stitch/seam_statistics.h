// How often the callers beyond a snapshot's end change unseen, and so which stitched stacks may be shown. A *seam* is
// the place in a stack where stitched callers begin. Seams are counted by their *site*: the code of the frame before.
#pragma once

#include <array>
#include <optional>

#include "core/base/bounded_cache.h"
#include "core/base/walk_end.h"

namespace prof {

/// The outer frames that have been joined to one sample, and on what grounds.
struct Join {
  /// The strongest first.
  enum class Grounds : uint8_t {
    kChain,    ///< The read found the callers that the kernel did, along the frame pointer, at the sample.
    kAsleep,   ///< After the read, the thread was asleep with the sample's very stack.
    kBracket,  ///< The reads just before and just after the sample both found them.
    kHistory,  ///< One of two such reads found them, or a late one did, and the sample's frames go with no others.
  };

  Grounds grounds = Grounds::kBracket;
  WalkEnd cut = WalkEnd::kSnapshotEnded;  ///< How the walk ended without them.
  uint64_t file = 0;                      ///< Identifies the file, or the process, that has the last frame's code.
  uint64_t address = 0;                   ///< Of that code, in there.
  uint64_t inner = 0;                     ///< A hash of the sample's own frames.
  uint64_t outer = 0;                     ///< A hash of those that are joined on.
};

/// A bracket is wrong when other callers come and go between its two reads, and the sample falls among them. Reads
/// follow the samples at delays that vary, so they fall among such callers as often as samples do. That can be seen:
/// one read disagrees with both of its neighbours. So these *outliers* estimate how many brackets are wrong.
class SeamStatistics {
 public:
  void add_bracket(const Join& join);
  /// A read at the seam of `join` has found other callers than the one before it.
  void add_change(const Join& join, bool ends_outlier);

  /// Whether the frames of `join` have been seen under its callers so often that they would also have been seen under
  /// `rival`, if they ever ran there. With no rival, that is asked of all the site's other callers together.
  bool has_history(const Join& join, std::optional<uint64_t> rival) const;

  /// On all that has been seen so far.
  bool supports(const Join& join) const;
  /// Changes whenever supports() may have changed its mind about an earlier join.
  uint64_t revision() const { return revision_; }

 private:
  static constexpr size_t kMostEntries = 100'000;

  struct Counts {
    int64_t brackets = 0;
    int64_t outliers = 0;
    bool has_changed = false;

    bool is_steady(int64_t fewest_brackets) const;
    /// All that a verdict can depend on.
    std::array<bool, 5> standing() const;
  };
  /// Of the brackets that have something in common.
  struct History {
    uint64_t outer = 0;  ///< The callers in the first.
    int64_t brackets = 0;
    bool has_varied = false;
  };

  template <class Change>
  void update(const Join& join, Change change);
  int64_t brackets_under(const Join& join, uint64_t outer) const;
  Counts at_site(const Join& join) const;
  int64_t brackets_in_history(const Join& join) const;

  absl::flat_hash_map<uint64_t, Counts> files_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, Counts> sites_;  ///< By file and address.
  /// By {file, address, outer} and by {inner}. The two are weighed against each other, so they are dropped together.
  BoundedCache<std::array<uint64_t, 3>, History> histories_{kMostEntries};
  uint64_t revision_ = 0;
};

}  // namespace prof
