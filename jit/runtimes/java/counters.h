// Watches some of the counters that a JVM keeps for jstat.
#pragma once

#include "jit/runtimes/java/layout.h"

namespace prof::java {

class Counters {
 public:
  /// Those that the JVM lacks are left out. `memory` must outlive it.
  Counters(const Layout& layout, RemoteMemory& memory, std::vector<std::string> names)
      : area_(layout.performance_data), memory_(memory), names_(std::move(names)) {}

  /// Reads them afresh. Returns whether any has changed since the last time.
  bool notice_change();
  /// When that last was so; 0 if it never has been.
  Nanoseconds change_seen() const { return change_seen_; }
  bool is_empty() const { return values_.empty(); }

 private:
  void find();

  Field area_;
  RemoteMemory& memory_;
  std::vector<std::string> names_;                     ///< Until they are sought.
  std::vector<std::pair<uint64_t, uint64_t>> values_;  ///< Each after its address.
  Nanoseconds change_seen_ = 0;
};

}  // namespace prof::java
