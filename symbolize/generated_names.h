// Names the frames that lie in no file, by what was at their address at the time of each sample.
#pragma once

#include "core/profile/recording.h"
#include "jit/jit_code.h"
#include "symbolize/location_table.h"

namespace prof {

class GeneratedNames {
 public:
  /// It has no further need of `code` itself, only of the pieces in it, which never change.
  GeneratedNames(const Recording& recording, const JitCode& code, Profile& profile, LocationTable& table);

  /// Each takes the index of an anonymous frame in the recording.
  uint32_t location_of(uint32_t frame, Nanoseconds time);
  /// The first time after `time` at which other code lies at the frame's address.
  Nanoseconds next_change(uint32_t frame, Nanoseconds time) const;

 private:
  const Recording& recording_;
  std::map<uint32_t, const Runtime*> runtimes_;  ///< By image.
  Profile& profile_;
  LocationTable& table_;
  uint32_t binary_ = kNoIndex;
  absl::flat_hash_map<uint32_t, CodeTimeline> timelines_;
  absl::flat_hash_map<std::pair<uint32_t, const Code*>, uint32_t> locations_;
};

}  // namespace prof
