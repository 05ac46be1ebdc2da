// What prof saw around a recording. Advice gives a cause only on this evidence.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/clock.h"

namespace prof {

/// Times are those of the span that the profile covers.
struct Circumstances {
  bool is_root = false;
  bool is_attach = false;
  bool has_target_ended = false;  ///< After an attach.
  bool is_static = false;         ///< The command's own program.
  int64_t tasks_ended = 0;
  Nanoseconds exit_time = 0;  ///< CPU time that the kernel charged to processes after their events were taken off.
  Nanoseconds stolen = 0;     ///< The target's share of the time that a hypervisor took from this machine.
  Nanoseconds preempted = 0;  ///< The longest that one of its threads is known to have been ready, with no CPU.

  /// The descendants that were there before an attach, and so were not recorded, but ran. The busiest come first.
  std::vector<int32_t> busy_children;
  Nanoseconds children_cpu = 0;

  std::map<std::string, std::string> runtimes;  ///< By name, the file of each that ran; none if it is linked in.
  bool jvm_keeps_frame_pointers = false;
  bool jvm_was_read = false;  ///< From outside.
  bool python_uses_malloc = false;

  bool has_small_rings = false;  ///< For want of locked memory.
  bool was_throttled = false;    ///< The kernel held back samples that came too fast.
  int64_t kptr_restrict = 0;
  std::string tight_limit;  ///< One that may have kept prof from reading files, as in "ulimit -n".
};

struct RunFacts;

/// Those of the run, or ones that are evidence of nothing.
const Circumstances& circumstances_of(const RunFacts& facts);

}  // namespace prof
