#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "core/base/descriptor.h"
#include "tests/fuzz/targets.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

// The sanitizers are the assertion here: these fail by crashing.
TEST(Fuzz, EarlierFindsAndRandomBytesAreSurvived) {
  std::mt19937 random(8);
  for (const FuzzTarget& target : fuzz_targets()) {
    std::error_code absent;
    for (const auto& find : std::filesystem::directory_iterator(source_dir() + "/tests/fuzz/finds", absent)) {
      if (!find.path().filename().string().starts_with(std::string(target.name) + "-")) continue;
      EXPECT_NO_THROW(target.run(as_bytes(read_file(find.path()).value()))) << find.path();
    }
    for (int round = 0; round < 300; ++round) {
      std::vector<uint8_t> input(random() % 200);
      for (uint8_t& byte : input) byte = static_cast<uint8_t>(random() % 3 == 0 ? random() : random() % 10);
      EXPECT_NO_THROW(target.run(input)) << target.name;
    }
  }
}

}  // namespace
}  // namespace prof::test
