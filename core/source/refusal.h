// What the explanations of a refusal by perf_event and by ptrace have in common.
#pragma once

#include <string_view>

#include "core/base/error.h"

namespace prof {

/// The fix for want of a capability. sudo is of no use to root.
std::string remedy_for_refusal(std::string_view capability);

/// For a process that prof has not found. That may only be for want of a descriptor to look with.
Error explain_absence(int32_t pid);

/// For a process that this user has no rights over.
Error explain_foreign_process(int32_t pid);

}  // namespace prof
