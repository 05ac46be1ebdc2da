// Where the loader is to find the heap's shim. prof carries a copy of it, so it works with nothing else installed.
#pragma once

#include <string>

namespace prof {

/// A path for LD_PRELOAD. Throws Error if there can be none.
std::string path_of_shim();

}  // namespace prof
