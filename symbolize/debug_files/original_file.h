// Finds the file that a library was unpacked from, when all that is left of it is what a process had loaded.
#pragma once

#include "symbolize/debug_files/debug_files.h"

namespace prof {

/// Looks among the binary's origins: near the top of each folder, in each zip file, and within each program. Only a
/// file with the very same code is taken. Null if there is none.
std::unique_ptr<ElfFile> find_original(const BinaryIdentity& binary);

}  // namespace prof
