// Debug files that have been installed since a profile was recorded.
#pragma once

#include "core/profile/profile.h"
#include "symbolize/naming.h"

namespace prof {

/// Names one of prof's own profiles again, if a file that gave it no source lines has a debug file now.
void use_installed_symbols(Profile& profile, const NamingOptions& options);

}  // namespace prof
