// Spells the name of a C++ or Rust function with less detail than a compiler gives it.
#pragma once

#include <string>
#include <string_view>

namespace prof {

/// At this depth, two spellings of one function are the same, and two functions differ.
constexpr int kWholeSpelling = 32;

/// With template arguments down to `depth` levels, each without its scope. At 0 it has no anonymous namespaces or
/// traits either. Any other language's name stays as it is.
std::string spelled(std::string_view name, int depth = 0);

}  // namespace prof
