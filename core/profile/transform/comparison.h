// The runs of two sides, with the noise that sampling and the runs themselves put into their difference.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// It adds up over samples. Each side is the mean of its runs.
struct Change {
  double before = 0;  ///< Unless the comparison is absolute, scaled so that the two totals are equal.
  double after = 0;
  double variance = 0;  ///< Of the difference, from sampling alone.

  double difference() const { return after - before; }
  Change& operator+=(const Change& more) {
    return *this = {before + more.before, after + more.after, variance + more.variance};
  }
};

struct Comparison {
  /// In a picture, a change of fewer standard deviations is noise. Fewer than three would flag many boxes by chance.
  static constexpr double kSignificant = 3;
  /// How much the time of a run is taken to vary, as a standard deviation, where the runs are too few to show it.
  static constexpr double kAssumedSpread = 0.07;
  /// A lone run is cut into this many stretches of time.
  static constexpr size_t kSlices = 16;

  /// A part of a sample's value that lies in one run, or in one slice of a lone run. Those before come first.
  struct Piece {
    uint32_t index = 0;
    float amount = 0;
  };

  Profile profile;                         ///< The samples of all the runs.
  std::vector<Change> changes;             ///< By sample.
  std::vector<std::vector<Piece>> pieces;  ///< Likewise.
  std::array<size_t, 2> runs{1, 1};
  bool is_sliced = false;
  ValueType type;
  bool is_time = false;
  bool is_absolute = false;
  bool is_mode_given = false;   ///< The user has chosen between amounts and shares.
  bool is_of_one_heap = false;  ///< The sides are snapshots of one process, and have blocks in common.
  double scale = 1;             ///< By which each `before` has been multiplied.
  /// Runs that were cut off by the clock are judged per second: the length of those after over that of those before.
  double stretch = 1;
  double drift = 0;  ///< The standard deviation of the relative difference of two such sides that are the same.
  std::array<std::string, 2> names;
  std::array<int64_t, 2> totals{};

  bool judges_shares() const { return is_mode_given && !is_absolute; }
  /// For a picture, which has too many boxes to judge each by its own spread. A share that has moved only because
  /// another has is noise.
  bool is_noise(const Change& change) const;
  /// An amount of `changes`: a share, or in the value's unit.
  std::string amount_text(double amount) const;
  /// The same with its sign.
  std::string difference_text(const Change& change) const;
  /// "new", "gone", "noise" or nothing.
  std::string_view verdict(const Change& change) const;
  std::string headline() const;
};

/// Each profile is one run, and each side has one or more. Unless `is_absolute` says, live memory is shown absolutely
/// and all else by share. Throws Error.
Comparison compare(std::vector<Profile> before, std::vector<Profile> after, std::string_view value,
                   std::optional<bool> is_absolute);

/// After less before, with negative values where there is less, as pprof shows differences.
Profile difference_profile(const Comparison& comparison);

}  // namespace prof
