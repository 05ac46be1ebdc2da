// A process's own view of the machine: its pid, its /tmp and its folder, noted while it can still be asked.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "core/binary/mapped_file.h"

namespace prof {

struct ProcessView {
  /// For a process that has already gone, what `parent` had is the best guess, and after that what prof itself has.
  static ProcessView of(int32_t pid, const ProcessView* parent);

  /// Of a process whose pid may be another's by now. It has no users, which stands for any.
  static ProcessView of_past(int32_t pid, Nanoseconds ended);

  /// From its environment; empty if it is unset.
  std::string_view variable(std::string_view name) const;

  int32_t pid = 0;
  int32_t own_pid = 0;          ///< In its PID namespace.
  std::vector<uint32_t> users;  ///< Those that it and its ancestors have run as.
  /// Open folders outlast the process and its mount namespace.
  std::shared_ptr<Descriptor> tmp;
  std::shared_ptr<Descriptor> folder;
  /// Its arguments and then its environment, each ended by a NUL.
  std::string arguments;
  std::string environment;
  Nanoseconds clock_lead = 0;     ///< How far its monotonic clock is ahead of prof's, in a time namespace.
  Nanoseconds ended = INT64_MAX;  ///< Since the Unix epoch. A file that was made later is not this process's.
};

/// On CLOCK_MONOTONIC, give or take a tick; 0 if it has gone.
Nanoseconds start_time_of(int32_t pid);

/// The names in an open folder.
std::vector<std::string> list_folder(const Descriptor& folder);

}  // namespace prof
