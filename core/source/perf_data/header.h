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
    std::string name;               ///< Empty if it is not given.
    bool has_later_fields = false;  ///< Its attributes use some that are newer than prof, and may change its samples.

    /// Throws Error if its samples have a form that prof cannot read.
    void require_known_form() const;
  };

  /// perf lists a path once for each inode that it has seen there, as in containers or after a rebuild.
  struct Listing {
    std::string build_id;  ///< Empty if the path has several.
    int count = 0;
  };
  struct Span {
    Nanoseconds first = 0;
    Nanoseconds last = 0;
  };

  std::vector<Event> events;
  std::map<std::string, Listing, std::less<>> files;
  std::string machine;  ///< As `uname -m` has it.
  std::string kernel_release;
  std::vector<std::string> command;  ///< perf's own.
  Span samples;                      ///< On the events' clock. 0 if it is not given.
  Span file_times;  ///< Its creation and its last write, since the Unix epoch. 0 if they are not known.
  bool has_pipe_form = false;

  /// Whether it may have been recorded on this machine since it was booted.
  bool may_be_of_this_boot() const;
  /// Whether the events' times are on CLOCK_MONOTONIC.
  bool is_monotonic() const;
  /// As `uname -m` has it, even for a truncated file. Empty if nothing tells.
  std::string cpu() const;

  /// Each throws Error for what prof cannot read, and passes over what is malformed.
  void add_event(Bytes attributes, Bytes ids);
  void add_feature(uint64_t number, Bytes content);
  void add_build_id(Bytes record);
};

}  // namespace prof
