// Follows processes by reading /proc again and again, where the kernel will not report their changes.
#pragma once

#include <map>
#include <set>

#include "core/source/events.h"

namespace prof {

/// One thread at a time may use it.
class PolledProcesses {
 public:
  explicit PolledProcesses(ModuleTable& modules) : modules_(modules) {}

  /// Reports whatever has changed in the process, unless it has been looked at since `time`.
  void look_at(int32_t pid, Nanoseconds time, bool has_just_started, EventSource::Sink& sink);
  std::vector<int32_t> ended() const;
  void forget(int32_t pid) { known_.erase(pid); }

  bool is_empty() const { return known_.empty(); }

 private:
  struct Known {
    Nanoseconds read_at = 0;
    std::set<std::array<uint64_t, 4>> mappings;
  };

  ModuleTable& modules_;
  std::map<int32_t, Known> known_;
};

}  // namespace prof
