// The running processes that a recording is to attach to.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace prof {

struct Selection {
  std::vector<int32_t> pids;                       ///< A thread's id stands for its process.
  std::function<bool(std::string_view)> is_named;  ///< May be empty.
  bool has_children = false;

  explicit operator bool() const { return !pids.empty() || is_named; }

  /// Those that there are now, parents first. Throws Error if one of the pids does not exist, or none is named.
  std::vector<int32_t> find_first() const;
  /// Those that are named, or are the descendants of those or of `roots`. Never prof or its own children.
  std::vector<int32_t> find_beside(std::span<const int32_t> roots) const;
};

}  // namespace prof
