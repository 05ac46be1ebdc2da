// The files of a recording with --every: their names, and how many are kept.
#pragma once

#include <deque>

#include "cli/commands/after_write.h"
#include "cli/options/output_options.h"

namespace prof {

/// Makes each of the paths a pattern that gives every period a name of its own. Throws UsageError.
void make_patterns(OutputOptions& output, Nanoseconds every);

struct PeriodName {
  int64_t number = 0;
  int64_t unix_seconds = 0;
  int32_t pid = 0;
};
/// Throws UsageError if `pattern` has a % that stands for nothing.
std::string expand_pattern(const std::string& pattern, const PeriodName& name);

class Series {
 public:
  /// The references must outlive it. `stats` may be null.
  Series(const OutputOptions& output, std::optional<size_t> keep, int32_t pid, OutputFile* stats, AfterWrite& hook,
         Console& console)
      : output_(output), keep_(keep), name_{.pid = pid}, stats_(stats), hook_(hook), console_(console) {}

  /// A failure is reported, and does not end the series.
  void add(const Profile& period);
  /// Removes the oldest files beyond --keep, once the hook is done with them.
  void prune();
  bool has_failed() const { return has_failed_; }

 private:
  Outputs::Outcome write(const Profile& period) const;

  const OutputOptions& output_;
  std::optional<size_t> keep_;
  PeriodName name_;
  OutputFile* stats_;
  AfterWrite& hook_;
  Console& console_;
  std::vector<std::deque<std::string>> kept_{output_.paths.size()};  ///< For each pattern.
  int rescues_ = 0;
  bool has_failed_ = false;
};

}  // namespace prof
