// What a seccomp filter would do with a system call.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace prof {

using SeccompFilter = std::vector<sock_filter>;

/// From the best to the worst.
enum class CallVerdict : uint8_t {
  kAllowed,
  kMayFail,
  kMayHarm,  ///< The process is killed or gets a signal, another program decides, or the filter is past understanding.
};

/// The worst for any arguments. `architecture` is an AUDIT_ARCH value.
CallVerdict judge_call(std::span<const sock_filter> filter, uint32_t architecture, long number);

/// Of a thread that is stopped. Empty unless prof has CAP_SYS_ADMIN, and no filter of its own.
std::optional<std::vector<SeccompFilter>> seccomp_filters_of(int32_t tid);

}  // namespace prof
