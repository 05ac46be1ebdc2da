// The CPUs to sample on. An event that is inherited needs a ring, and so must be opened for each.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>

namespace prof {

struct Cpus {
  std::set<int> running;
  /// Those that are said to be offline, or not there. They may come later, and in a container the list may be false.
  std::set<int> spare;
};
Cpus cpus_to_sample();

/// Those that are listed as online, and those that `pid` may run on, or prof itself if that is 0.
std::set<int> running_cpus(int32_t pid = 0);

/// Reads a list such as "0-3,8".
std::set<int> parse_cpu_list(std::string_view text);

}  // namespace prof
