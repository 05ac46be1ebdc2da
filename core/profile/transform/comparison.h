// Two profiles side by side, with the noise that sampling puts into their difference.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// It adds up over samples.
struct Change {
  double before = 0;  ///< Unless the comparison is absolute, scaled so that the two totals are equal.
  double after = 0;
  double variance = 0;  ///< Of the difference.

  double difference() const { return after - before; }
  Change& operator+=(const Change& more) {
    return *this = {before + more.before, after + more.after, variance + more.variance};
  }
};

struct Comparison {
  /// A change of fewer standard deviations is noise. Fewer than three would flag some of a table's many rows by chance.
  static constexpr double kSignificant = 3;

  Profile profile;              ///< The samples of both.
  std::vector<Change> changes;  ///< By sample.
  ValueType type;
  bool is_absolute = false;
  std::array<std::string, 2> names;
  std::array<int64_t, 2> totals{};

  bool is_noise(const Change& change) const;
  /// An amount of `changes`: a share, or in the value's unit.
  std::string amount_text(double amount) const;
  /// The same with its sign.
  std::string difference_text(const Change& change) const;
  /// "new", "gone", "noise" or nothing.
  std::string_view verdict(const Change& change) const;
  std::string headline() const;
};

/// Unless `is_absolute` says, live memory is compared absolutely and all else by share. Throws Error.
Comparison compare(Profile before, Profile after, std::string_view value, std::optional<bool> is_absolute);

/// After less before, with negative values where there is less, as pprof shows differences.
Profile difference_profile(const Comparison& comparison);

}  // namespace prof
