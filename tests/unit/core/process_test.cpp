#include <gtest/gtest.h>

#include <random>

#include "core/process/process_table.h"
#include "core/process/procfs.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

// Above the kernel's largest pid, so that /proc knows nothing of them.
constexpr int32_t kParent = 1 << 23;
constexpr int32_t kChild = kParent + 1;

TEST(AddressSpace, AgreesWithAByteByByteModel) {
  std::mt19937 random(2);
  AddressSpace space;
  std::array<uint64_t, 64> model{};
  for (uint64_t bias = 1; bias < 400; ++bias) {
    const uint64_t start = random() % model.size();
    const uint64_t end = std::min<uint64_t>(start + random() % 12, model.size());
    space.add({{{start}, {end}}, nullptr, bias});
    std::fill(model.begin() + start, model.begin() + end, bias);
    for (uint64_t address = 0; address < model.size(); ++address) {
      const Mapping* found = space.find({address});
      ASSERT_EQ(found == nullptr ? 0 : found->bias, model[address]);
    }
  }
}

class Processes : public testing::Test {
 protected:
  Processes() {
    table.apply(NameEvent{kParent, kParent, "parent", true});
    table.apply(MapEvent{kParent, {{{0x1000}, {0x2000}}}});
    table.apply(ForkEvent{kChild, kChild, kParent, kParent});
  }

  ModuleTable modules;
  ProcessTable table{modules};
};

TEST_F(Processes, ForkCopiesMappingsAndThenTheyPart) {
  table.apply(MapEvent{kParent, {{{0x3000}, {0x4000}}}});
  EXPECT_EQ(table.get(kChild).name, "parent");
  EXPECT_NE(table.get(kChild).space.find({0x1800}), nullptr);
  EXPECT_EQ(table.get(kChild).space.find({0x3800}), nullptr);
}

TEST(Modules, FileWithNoBuildIdInItsRecordIsNotUsedIfItWasWrittenAfterItWasMapped) {
  const Sandbox sandbox;
  const Nanoseconds before = now(CLOCK_REALTIME) - kSecond;
  const uint64_t inode = std::stoull(sandbox.must("cp /bin/true app; stat -c %i app").out);
  const auto is_used = [&](Nanoseconds since) {
    ModuleTable modules;
    return modules.open({.path = sandbox.path("app"), .inode = inode, .since = since})->elf != nullptr;
  };
  EXPECT_FALSE(is_used(before));
  EXPECT_TRUE(is_used(now(CLOCK_REALTIME)));
  const Nanoseconds mapped = now(CLOCK_REALTIME);
  sandbox.must("sleep 0.02; chmod 700 app; touch -d tomorrow app");
  EXPECT_TRUE(is_used(mapped));
}

TEST_F(Processes, ExecStartsAnEmptyImage) {
  const uint32_t before = table.get(kChild).image;
  table.apply(NameEvent{kChild, kChild, "other", true});
  EXPECT_NE(table.get(kChild).image, before);
  EXPECT_TRUE(table.get(kChild).space.mappings().empty());
}

TEST_F(Processes, ProcessLastsUntilItsLastThreadExits) {
  table.apply(ForkEvent{kChild, kChild + 1, kChild, kChild});
  EXPECT_FALSE(table.apply(ExitEvent{kChild, kChild}));
  EXPECT_NE(table.get(kChild).space.find({0x1800}), nullptr);
  EXPECT_TRUE(table.apply(ExitEvent{kChild, kChild + 1}));
  EXPECT_FALSE(table.all().contains(kChild));
}

TEST(Maps, OnlyExecutableLinesCountAndPathsKeepTheirSpaces) {
  const auto mappings = parse_executable_mappings(1,
                                                  "1000-2000 r--p 00000000 fe:00 7    /my app\n"
                                                  "2000-5000 r-xp 00001000 fe:00 7    /my app (deleted)\n"
                                                  "garbage\n"
                                                  "9000-a000 rwxp 00000000 00:00 0 ");
  ASSERT_EQ(mappings.size(), 2U);
  EXPECT_EQ(mappings[0].path, "/my app (deleted)");
  EXPECT_EQ(mappings[0].offset.value, 0x1000U);
  EXPECT_EQ(mappings[0].inode, 7U);
  EXPECT_EQ(mappings[1].range.size(), 0x1000U);
  EXPECT_EQ(mappings[1].path, "");
}

}  // namespace
}  // namespace prof::test
