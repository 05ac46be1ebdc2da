// Names a stored profile again, now that debug files are at hand.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/profile.h"
#include "symbolize/naming.h"

namespace prof {

/// Files are matched by build id alone, so the binaries themselves need not be on this machine. A frame keeps what it
/// has unless the files say more.
void name_again(Profile& profile, const NamingOptions& options, Warnings& warnings);

}  // namespace prof
