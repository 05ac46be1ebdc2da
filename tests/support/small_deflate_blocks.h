// Packs bytes so that even a small section can be cut into many parts.
#pragma once

#include <string>

namespace prof::test {

/// In zlib's format.
std::string in_small_deflate_blocks(std::string content);

}  // namespace prof::test
