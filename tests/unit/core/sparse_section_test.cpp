#include "core/binary/sparse_section.h"

#include <gtest/gtest.h>

#include <random>

#include "core/base/descriptor.h"
#include "core/base/mapped_region.h"
#include "tests/support/small_deflate_blocks.h"

namespace prof::test {
namespace {

constexpr size_t kPartSize = 200 << 10;

/// Words, which deflate refers back to, and stretches of noise, which it stores.
class Sparse : public testing::Test {
 protected:
  Sparse() {
    std::mt19937 random(7);
    while (content.size() < 30 * kPartSize) {
      content += "word" + std::to_string(random() % 999);
      for (size_t noise = random() % 20000 == 0 ? 3000 : 0; noise > 0; --noise) content += static_cast<char>(random());
    }
    packed = in_small_deflate_blocks(content);
    room = MappedRegion::anonymous(content.size());
  }

  SparseSection open() {
    file = MappedRegion::read_only(memory_file(packed).get(), packed.size());
    return {file.bytes(), room.bytes(), kPartSize};
  }

  bool reads_right(size_t start, size_t end) const {
    return as_text(room.bytes()).substr(start, end - start) == std::string_view(content).substr(start, end - start);
  }

  /// Roughly, in parts.
  double in_memory() const {
    return (content.size() - static_cast<double>(std::ranges::count(room.bytes(), 0))) / kPartSize;
  }

  std::string content;
  std::string packed;
  MappedRegion room;
  MappedRegion file;
};

TEST_F(Sparse, WhatIsLoadedOrHeldReadsRightInAnyOrder) {
  SparseSection section = open();
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const size_t held = random() % content.size();
    const size_t start = random() % content.size();
    const size_t end = std::min(content.size(), start + 1 + random() % (3 * kPartSize));
    section.release();
    ASSERT_TRUE(round % 10 != 0 || section.hold(held, held + 1));
    ASSERT_TRUE(section.load(start, end));
    ASSERT_TRUE(reads_right(start, end) && (round % 10 != 0 || reads_right(held, held + 1))) << round;
  }
}

TEST_F(Sparse, OnlyWhatIsHeldASecondTimeStaysInMemory) {
  SparseSection section = open();
  const auto pass = [&] {
    for (size_t start = 0; start < content.size(); start += kPartSize / 4) {
      section.release();
      ASSERT_TRUE(section.hold(start, start + 1));
    }
  };
  ASSERT_TRUE(section.load(content.size() - 1, content.size()));
  pass();
  EXPECT_LT(in_memory(), 15);
  pass();
  EXPECT_TRUE(reads_right(0, content.size()));
}

TEST_F(Sparse, DamageIsFoundByTheEnd) {
  packed[packed.size() / 2] ^= 4;
  SparseSection section = open();
  EXPECT_FALSE(section.load(content.size() - 1, content.size()));
  EXPECT_TRUE(section.is_corrupt());
}

TEST_F(Sparse, StreamThatIsCutShortIsCorrupt) {
  packed.resize(packed.size() / 2);
  SparseSection section = open();
  EXPECT_TRUE(section.load(0, 1));
  EXPECT_FALSE(section.load(0, content.size()));
}

}  // namespace
}  // namespace prof::test
