#include "symbolize/dwarf/source_map.h"

#include <gtest/gtest.h>

#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

TEST(SourceMap, ReadsOnlyTheUnitsThatAreAskedAbout) {
  for (const std::string compiler : {"gcc", "clang"}) {
    const Sandbox box;
    const std::string address = box.must("for i in {1..5}; do echo \"int f$i(void) { return $i; }\" > $i.c; done; " +
                                         compiler + " -g -shared ?.c -o lib.so; nm lib.so | grep -w f3")
                                    .out;
    const auto file = ElfFile::open(box.path("lib.so"));
    Warnings warnings;
    const auto map = SourceMap::open(*file, nullptr, warnings);
    const SourceFrames frames = map->frames_at({std::stoul(address, nullptr, 16)}, true, true);
    ASSERT_EQ(frames.size(), 1U);
    EXPECT_EQ(frames[0].name, "f3");
    EXPECT_EQ(frames[0].file, box.path("3.c"));
    EXPECT_EQ(map->units_read(), 1U);
  }
}

}  // namespace
}  // namespace prof::test
