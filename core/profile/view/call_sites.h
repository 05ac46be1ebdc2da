// Where a thread waits, or wakes another, in the words of the program: a call, and its own function that made it.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// The lines point into the profile.
struct CallSite {
  const Line* call = nullptr;  ///< The outermost of the standard libraries' frames under `own`. May be null.
  const Line* own = nullptr;   ///< Null if no frame is the program's.
  uint32_t binary = kNoIndex;  ///< Of `own`.
};

/// Whether a stack that ends in `label` is of a wait or a waker.
bool has_call_site(std::string_view label);

/// Where a runtime's functions are on the stack, the program's own are among those.
CallSite call_site_of(const Profile& profile, uint32_t stack);

/// As in "[blocked] read from load". `label` says what the thread does at `site`.
std::string call_site_name(const Profile& profile, const CallSite& site, std::string_view label);

}  // namespace prof
