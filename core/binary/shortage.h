// Tells a file that is missing or bad from one that prof had no descriptor or memory to read.
#pragma once

#include <cerrno>

namespace prof {

/// The cause and the fix if `error` is such a want, and otherwise null.
inline const char* shortage_behind(int error) {
  switch (error) {
    case EMFILE: return "prof ran out of descriptors; raise `ulimit -n`";
    case ENFILE: return "the machine ran out of descriptors; raise fs.file-max";
    case ENOMEM: return "prof ran out of memory; raise `ulimit -v` or `ulimit -d`";
    case EFBIG: return "prof may not make a file of that size, even in memory; raise `ulimit -f`";
    default: return nullptr;
  }
}

}  // namespace prof
