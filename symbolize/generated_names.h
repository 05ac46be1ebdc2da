// Names the frames that lie in no file, by what was at their address at the time of each sample.
#pragma once

#include "core/profile/cut.h"
#include "symbolize/location_table.h"

namespace prof {

class GeneratedNames {
 public:
  /// The locations go into the cut's profile.
  GeneratedNames(Cut& cut, LocationTable& table) : cut_(cut), table_(table) {}

  // Each takes the index of any frame of the cut; location_of() that of an anonymous one.
  uint32_t location_of(uint32_t frame, Nanoseconds time);
  uint32_t location_of_managed(uint32_t frame, bool with_inlined);
  /// The first time after `time` at which other code lies at the frame's address; INT64_MAX if there is none.
  Nanoseconds next_change(uint32_t frame, Nanoseconds time) const;

 private:
  uint32_t add_location(uint64_t address, const SourceFrames& names);

  Cut& cut_;
  LocationTable& table_;
  uint32_t binary_ = kNoIndex;
  absl::flat_hash_map<const GeneratedCode*, uint32_t> locations_;
};

}  // namespace prof
