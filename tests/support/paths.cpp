#include "tests/support/paths.h"

namespace prof::test {

std::string source_dir() { return PROF_SOURCE_DIR; }
std::string build_dir() { return PROF_BUILD_DIR; }

}  // namespace prof::test
