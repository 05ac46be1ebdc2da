// Whose a file is, as far as its path tells. Only its builder can be advised to rebuild it.
#pragma once

#include "core/profile/circumstances.h"

namespace prof {

enum class Origin : uint8_t {
  kOwn,       ///< Nothing says that it is not the user's.
  kSystem,    ///< A distribution's package.
  kPrebuilt,  ///< Part of a runtime, or installed by a language's package manager.
};

Origin origin_of(std::string_view path, const Circumstances& seen);

struct Function;

/// Whether the function is the kernel's, the C library's, or part of a language's standard library. `path` is that of
/// its binary.
bool is_standard(const Function& function, std::string_view path);

}  // namespace prof
