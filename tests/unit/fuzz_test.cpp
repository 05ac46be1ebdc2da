#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <set>

#include "core/base/descriptor.h"
#include "tests/fuzz/targets.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

// These fail by throwing, or by crashing under the sanitizers.
TEST(Fuzz, EveryFindIsReplayedByItsTarget) {
  std::set<std::string_view> replayed;
  for (const auto& find : std::filesystem::directory_iterator(source_dir() + "/tests/fuzz/finds")) {
    const std::string name = find.path().filename();
    const auto target = std::ranges::find(fuzz_targets(), name.substr(0, name.find('-')), &FuzzTarget::name);
    ASSERT_NE(target, fuzz_targets().end()) << name << " is for no target";
    EXPECT_NO_THROW(target->run(as_bytes(read_file(find.path()).value()))) << name;
    replayed.insert(target->name);
  }
  EXPECT_TRUE(replayed.contains("profile"));
}

TEST(Fuzz, RandomBytesAreSurvived) {
  std::mt19937 random(8);
  for (const FuzzTarget& target : fuzz_targets()) {
    for (int round = 0; round < 300; ++round) {
      std::vector<uint8_t> input(random() % 200);
      for (uint8_t& byte : input) byte = static_cast<uint8_t>(random() % 3 == 0 ? random() : random() % 10);
      EXPECT_NO_THROW(target.run(input)) << target.name;
    }
  }
}

}  // namespace
}  // namespace prof::test
