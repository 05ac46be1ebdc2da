// Whether a part of a comparison has really changed, by the spread of its own amounts.
#pragma once

#include "core/profile/transform/comparison.h"

namespace prof {

/// What is known of some of the samples. It adds up.
struct Evidence {
  Change change;
  std::vector<double> pieces;  ///< See Comparison::Piece. May be short.
  double allocated = 0;        ///< Between two snapshots of a heap, in the comparison's unit.

  Evidence& operator+=(const Evidence& more);
};

struct Judgement {
  // Amounts, with the first brought to the length of the second.
  double before = 0;
  double after = 0;
  double margin = 0;  ///< Of their difference.
  int direction = 0;  ///< 1 if it has surely grown, and -1 if it has surely shrunk.

  /// `amount` over `before`, in percent.
  double percent(double amount) const;
};

/// An amount has changed if it has moved beyond its margin. It has too if its share has, and it has moved further than
/// all the rest: that takes out the noise that a machine puts on all of a run alike, and blames none for another's
/// change.
class Judge {
 public:
  /// `comparison` must outlive it.
  explicit Judge(const Comparison& comparison);

  Evidence operator()(size_t sample) const;
  const Evidence& total() const { return total_; }
  /// `risk` is the chance that it finds a change, either way, where there is none.
  Judgement judge(const Evidence& evidence, double risk) const;
  /// "slower" or "faster"; "more" or "less" for what is not time; or "noise".
  std::string_view word_for(int direction) const;

 private:
  double margin_of_amount(const Evidence& evidence, const Judgement& amounts, double sampling, double risk) const;
  /// Whether the total has changed, and this the same way, by at least half as large a part of itself.
  bool follows_total(const Evidence& evidence, const Judgement& amounts, double sampling) const;
  bool has_share_moved(const Evidence& evidence, double risk) const;
  /// Of the difference of two shares, from the way that each varies along its run.
  double variance_by_slices(const Evidence& evidence) const;
  /// Student's, for either way. With 0 degrees of freedom, the normal one.
  double quantile(double risk, size_t freedom = 0) const;

  const Comparison& comparison_;
  std::optional<size_t> allocated_;  ///< The index of that value.
  Evidence total_;
  mutable std::map<std::pair<double, size_t>, double> quantiles_;
};

/// The chance that a comparison finds a change where there is none: in its total, and in any of its rows.
constexpr double kRiskOfTotal = 0.02;
constexpr double kRiskOfRows = 0.02;

/// One sentence.
std::string verdict_on_total(const Comparison& comparison);

}  // namespace prof
