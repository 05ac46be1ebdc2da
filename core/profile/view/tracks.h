// A profile's threads, each with its samples in the order of time.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// One thread, under all the names that it has had. With a `tid` of 0 it is what a process has in no thread.
struct Track {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string process;                    ///< Each program that it has run, as in "sh \u2192 app".
  std::string name;                       ///< Its latest.
  std::vector<SampleLog::Entry> entries;  ///< Empty if the profile has no times.
};

struct Tracks {
  explicit Tracks(const Profile& profile);

  std::vector<Track> all;           ///< By pid and tid.
  std::vector<uint32_t> of_thread;  ///< By the profile's thread, an index into those.
};

/// Whether the weights in the log are nanoseconds, so that an entry lasts for its weight.
bool weighs_time(const Profile& profile);

/// Shares one value of each row out among its entries.
class EntryValues {
 public:
  EntryValues(const Profile& profile, size_t value);

  double operator()(const SampleLog::Entry& entry) const { return factors_[entry.row] * measure_of(entry); }

 private:
  double measure_of(const SampleLog::Entry& entry) const {
    return static_cast<double>(is_count_ ? int64_t{entry.count} : entry.weight);
  }

  bool is_count_;
  std::vector<double> factors_;
};

}  // namespace prof
