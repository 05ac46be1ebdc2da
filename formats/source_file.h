// The text of a source file that a profile names.
#pragma once

#include <string>
#include <vector>

#include "core/base/clock.h"

namespace prof {

struct SourceFile {
  std::vector<std::string> lines;
  std::string problem;  ///< Why they are missing, or may be wrong.
};

/// It is sought under `folders` first. `recorded` is when the profile began, since the Unix epoch.
SourceFile read_source(std::string_view path, const std::vector<std::string>& folders, Nanoseconds recorded);

}  // namespace prof
