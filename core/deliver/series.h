// The files of a recording with --every: their names, and how many are kept.
#pragma once

#include <deque>

#include "core/deliver/after_write.h"
#include "core/deliver/outputs.h"

namespace prof {

/// Makes each of the paths a pattern that gives every period a name of its own. Throws UsageError.
void make_patterns(OutputPlan& output, Nanoseconds every);

struct PeriodName {
  int64_t number = 0;
  int64_t unix_seconds = 0;
  int32_t pid = 0;
};

class Series {
 public:
  explicit Series(std::optional<size_t> keep) : keep_(keep) {}

  /// Takes over the files that earlier runs have written by `patterns`, and gives `hook` those that it still owes.
  /// `pid` is what %p stands for.
  void resume(std::span<const std::string> patterns, int32_t pid, AfterWrite& hook);
  /// Writes the next period to `outputs`, whose paths are patterns.
  Outputs::Outcome write(const Profile& period, Outputs& outputs);
  /// Removes the oldest files beyond --keep, once `hook` is done with them.
  void prune(const AfterWrite& hook);

 private:
  std::optional<size_t> keep_;
  std::vector<std::string> patterns_;
  PeriodName name_;
  std::map<std::string, std::deque<std::string>> kept_;  ///< By pattern.
};

}  // namespace prof
