#include <gmock/gmock.h>

#include "jit/runtimes/node/positions.h"

namespace prof::node {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

std::vector<std::tuple<int32_t, int, int>> positions_in(const std::vector<uint8_t>& table, uint32_t flag_bits) {
  std::vector<std::tuple<int32_t, int, int>> found;
  for (const PositionEntry& entry : decode_positions(table, flag_bits))
    found.emplace_back(entry.offset, entry.position.character().value_or(-1), entry.position.inlining().value_or(-1));
  return found;
}

TEST(V8Positions, BothEncodingsGiveOffsetsCharactersAndInlinedCalls) {
  const auto expected = ElementsAre(FieldsAre(11, 36, -1), FieldsAre(25, 22, 0), FieldsAre(56, 52, -1));
  EXPECT_THAT(positions_in({0x19, 0x94, 1, 0x1d, 0xc8, 0xff, 0xff, 0xff, 0xf, 0x3f, 0x87, 0xff, 0xff, 0xff, 0xf}, 1),
              expected);
  EXPECT_THAT(positions_in({0x32, 0x94, 1, 0x3a, 0xc8, 0xff, 0xff, 0xff, 0xf, 0x7e, 0x87, 0xff, 0xff, 0xff, 0xf}, 2),
              expected);
}

TEST(V8Positions, ATableThatIsCutOffOrRunsTooFarGivesNothing) {
  EXPECT_THAT(positions_in({0x19, 0x94}, 1), IsEmpty());
  EXPECT_THAT(positions_in({0xff, 0xff, 0xff, 0xff, 0x7f, 0}, 1), IsEmpty());
}

TEST(V8Positions, BaselineCodeIsMatchedWithBytecodesOfEveryWidth) {
  const std::vector<uint8_t> sizes{1, 1, 1, 1, 2, /* wide */ 1, 1, 1, 1, 3, /* extra wide */ 1, 1, 1, 1, 5};
  const std::vector<uint8_t> bytecode{4, 9, 0, 4, 9, 9, 1, 4, 9, 9, 9, 9, 4, 9};
  const std::vector<uint8_t> lengths{20, 3, 0x80, 1, 0, 5};
  EXPECT_THAT(decode_baseline(lengths, bytecode, sizes),
              ElementsAre(FieldsAre(20, kEntryOffset), FieldsAre(23, 0), FieldsAre(151, 2), FieldsAre(151, 6),
                          FieldsAre(156, 12)));
  EXPECT_THAT(decode_baseline(lengths, std::span(bytecode).first(12), sizes), IsEmpty());
  EXPECT_THAT(decode_baseline(lengths, bytecode, {}), IsEmpty());
}

}  // namespace
}  // namespace prof::node
