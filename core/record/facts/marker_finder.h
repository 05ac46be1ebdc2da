// Finds the files of spans that processes map: marker-PID.txt, or marker-PID-TID.txt.
#pragma once

#include <set>

#include "core/binary/mapped_file.h"
#include "core/profile/cut.h"

namespace prof {

/// The kernel tells only of executable mappings. For others it looks in /proc, ever more seldom. One thread at a time
/// may use it.
class MarkerFinder {
 public:
  void note_mapping(int32_t pid, const MappedFile& mapped);
  void note_sample(int32_t pid, Nanoseconds time);
  void forget(int32_t pid) { processes_.erase(pid); }
  std::vector<MarkerFile> take_new() { return std::exchange(found_, {}); }

 private:
  struct Known {
    Nanoseconds next_look = 0;
    Nanoseconds interval = 0;
    std::set<uint64_t> inodes;
  };

  absl::flat_hash_map<int32_t, Known> processes_;
  std::vector<MarkerFile> found_;
};

}  // namespace prof
