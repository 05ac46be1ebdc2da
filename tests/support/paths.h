// Where the checkout and the build are.
#pragma once

#include <string>

namespace prof::test {

std::string source_dir();
std::string build_dir();

}  // namespace prof::test
