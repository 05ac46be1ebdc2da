// What a dump knows of a thread besides its stack.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace prof {

/// A wait that only one other thread can end.
struct Blocker {
  uint64_t mutex = 0;  ///< Its address; 0 if the thread waits for the other's exit.
  int32_t tid = 0;
  bool is_in_process = true;  ///< If not, it has exited or is of another, and `tid` is as the process sees it.
  bool has_timeout = false;

  friend bool operator==(const Blocker&, const Blocker&) = default;
};

struct ThreadFacts {
  char state = 0;  ///< As `ps` shows it.
  std::optional<Blocker> blocker;
  bool is_steady = false;  ///< It had that blocker in an earlier reading of all the threads too.
};

using FactsByTid = std::map<int32_t, ThreadFacts>;

}  // namespace prof
