// Names a profile that another tool left as return addresses and a list of mappings.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/profile.h"
#include "symbolize/naming.h"

namespace prof {

/// The list does not identify its files, so one is used only if the addresses follow calls in it. It is sought at its
/// path, then by its name in the debug folders.
void name_mapped_addresses(Profile& profile, const NamingOptions& options, Warnings& warnings);

}  // namespace prof
