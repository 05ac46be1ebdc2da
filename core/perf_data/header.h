// What a perf.data says about itself: its events, its machine, and the build ids of its files.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <string>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/base/clock.h"

namespace prof {

/// A file has these in sections before and after its records. A pipe has them as records of their own.
struct PerfDataHeader {
  struct Event {
    perf_event_attr attributes{};
    std::vector<uint64_t> ids;
    std::string name;  ///< Empty if it is not given.
  };

  std::vector<Event> events;
  std::map<std::string, std::string, std::less<>> build_ids;  ///< By path.
  std::string machine;                                        ///< As `uname -m` has it.
  std::string kernel_release;
  std::vector<std::string> command;  ///< perf's own.
  Nanoseconds last_sample = 0;
  Nanoseconds written = 0;  ///< The file's time, since the Unix epoch. 0 for a pipe.

  /// Each throws Error for what prof cannot read, and passes over what is malformed.
  void add_event(Bytes attributes, Bytes ids);
  void add_feature(uint64_t number, Bytes content);
  void add_build_id(Bytes record);
};

}  // namespace prof
