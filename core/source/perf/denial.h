// Why perf_event is denied to prof even for its own process, and what this user can do about it.
#pragma once

#include <optional>

#include "core/base/error.h"

namespace prof {

struct Rights {
  int64_t paranoid = 2;  ///< kernel.perf_event_paranoid.
  bool is_root = false;
  bool has_seccomp = false;
  bool is_in_user_namespace = false;  ///< There, no capability counts for perf_event.
  bool has_perfmon = false;
  bool has_sys_admin = false;
  bool can_gain_sys_admin = true;  ///< As by sudo. A container's processes seldom can.

  static Rights own();
};

/// Empty if `error` is no denial.
std::optional<Error> explain_denial(int error, const Rights& rights);

}  // namespace prof
