// What the files of a heap profile with --every say together.
#pragma once

#include <functional>

#include "core/profile/profile.h"

namespace prof {

struct SteadyGrowth {
  std::string function;
  std::string file;
  uint32_t line = 0;
  // Its live bytes after the first period and after the last.
  int64_t first = 0;
  int64_t last = 0;
  int64_t per_second = 0;
};

/// What was allocated adds up over periods. What is live does not: it is the latest period's, and the peak is the
/// highest's. The periods of other processes are another series.
class HeapPeriods {
 public:
  /// Fewer say nothing of growth.
  static constexpr size_t kFewest = 4;

  /// `filter` chooses the samples whose growth counts.
  explicit HeapPeriods(std::function<void(Profile&)> filter) : filter_(std::move(filter)) {}

  /// Takes the values that do not add up out of a period. Does nothing to any other profile.
  void take_levels(Profile& profile);
  /// Profiles that have only those values, and no duration, to be added once all the periods have been.
  std::vector<Profile> levels();

  /// The fastest first. Empty unless a series has enough periods.
  std::optional<std::vector<SteadyGrowth>> growth() const;

 private:
  using Site = std::tuple<std::string, std::string, uint32_t>;
  struct Period {
    int64_t number = 0;
    absl::flat_hash_map<uint32_t, int64_t> live;  ///< By site.
  };
  struct Series {
    std::map<Nanoseconds, Period> periods;  ///< By their ends.
    int64_t interval = 0;
    Nanoseconds latest_end = INT64_MIN;
    Profile latest;
    int64_t highest_peak = -1;
    Profile highest;
  };

  void note_sites(Profile live, Period& period);

  std::function<void(Profile&)> filter_;
  std::map<std::vector<int32_t>, Series> series_;  ///< By their pids.
  std::vector<Site> sites_;
  absl::flat_hash_map<Site, uint32_t> site_ids_;
};

}  // namespace prof
