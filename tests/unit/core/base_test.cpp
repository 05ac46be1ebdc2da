#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "core/base/bounded_cache.h"
#include "core/base/cache_folder.h"
#include "core/base/mapped_region.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

using namespace std::string_view_literals;

TEST(ByteReader, ReadPastTheEndGivesZeroAndSticks) {
  ByteReader reader(as_bytes("\x01\x02\x03"));
  EXPECT_EQ(reader.u16(), 0x0201);
  EXPECT_TRUE(reader.ok());
  EXPECT_EQ(reader.u16(), 0);
  EXPECT_EQ(reader.u8(), 0);
  EXPECT_FALSE(reader.ok());
  EXPECT_TRUE(slice(as_bytes("abc"), UINT64_MAX, 2).empty());
}

TEST(ByteReader, VariableLengthNumbersAndStringsMustEnd) {
  EXPECT_EQ(ByteReader(as_bytes("\xb9\x64")).uleb128(), 12857U);
  EXPECT_EQ(ByteReader(as_bytes("\xff\x7e")).sleb128(), -129);
  const std::string endless(20, '\x80');
  ByteReader number(as_bytes(endless));
  number.uleb128();
  EXPECT_FALSE(number.ok());
  ByteReader text(as_bytes("a\0bc"sv));
  EXPECT_EQ(text.c_string(), "a");
  text.c_string();
  EXPECT_FALSE(text.ok());
}

TEST(BoundedCache, KeepsValuesUntilANewOneFindsTheirCostOverTheLimit) {
  BoundedCache<int, int> cache(10);
  cache[1] = 100;
  const auto make = [] { return 200; };
  EXPECT_EQ(cache.get(2, make, 10), 200);
  EXPECT_EQ(cache.get(1, make), 100);
  EXPECT_EQ(cache[3], 0);
  EXPECT_EQ(cache.find(1), nullptr);
  cache[4] = 400;  // The cost has started afresh.
  EXPECT_EQ(cache.size(), 2);
}

TEST(Printable, KeepsTextAndEscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(printable("größe::<λ>🦀"), "größe::<λ>🦀");
  EXPECT_EQ(printable("a\n\x1b[0m\x7f"), R"(a\x0a\x1b[0m\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82"), R"(\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82)");
  EXPECT_EQ(printable("\xe2\x80\xa8 \xf4\x90\x80\x80"), R"(\xe2\x80\xa8 \xf4\x90\x80\x80)");
}

TEST(Width, IsInColumnsAndACombiningMarkStaysWithItsLetter) {
  EXPECT_EQ(width_of("a漢🦀"), 5);
  EXPECT_EQ(width_of("ｱe\u0301\xff"), 3);
  EXPECT_EQ(fitted("abe\u0301----e\u0301xyz", 9), "abe\u0301...xyz");
}

TEST(Printable, IsIdempotentOnRandomBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text(random() % 12, 0);
    for (char& byte : text) byte = static_cast<char>(random());
    const std::string once = printable(text);
    ASSERT_EQ(printable(once), once);
    ASSERT_TRUE(std::ranges::none_of(once, [](unsigned char byte) { return byte < 0x20; }));
  }
}

TEST(MappedRegion, ReadsZerosWhereTheFileWasTruncated) {
  const Descriptor file = memory_file(std::string(3 * page_size(), 'x'));
  const MappedRegion region = MappedRegion::read_only(file.get(), 3 * page_size());
  ASSERT_EQ(ftruncate(file.get(), 1), 0);
  EXPECT_EQ(region.bytes()[0], 'x');
  EXPECT_EQ(region.bytes()[2 * page_size()], 0);
}

TEST(OpenRegularFile, RefusesAFifoWithoutBlocking) {
  const Sandbox box;
  ASSERT_EQ(mkfifo(box.path("fifo").c_str(), 0600), 0);
  EXPECT_FALSE(open_regular_file(box.path("fifo")));
}

TEST(CacheFolder, StaysWithinItsLimitByDroppingWhatIsLongestUnused) {
  const Sandbox box;
  setenv("XDG_CACHE_HOME", box.folder().c_str(), 1);
  const std::string content(200, 'x');
  const auto store = [&](const char* name) { write_cached(name, "identity", std::array{as_bytes(content)}, 1000); };
  for (const char* name : {"a", "b", "c", "d"}) store(name);
  box.must("touch -d '1 hour ago' prof/*; touch -d '2 hours ago' prof/[ab].*");
  box.must("seq 1000 > prof/notes; touch -d '3 hours ago' prof/notes");
  EXPECT_EQ(as_text(read_cached("a", "identity").value().content), content);
  EXPECT_FALSE(read_cached("a", "another!"));
  store("e");
  write_cached("large", "", std::array{as_bytes(content), as_bytes(content)}, 1000);
  EXPECT_EQ(box.must("cd prof; echo *").out, "a.prof-cache c.prof-cache d.prof-cache e.prof-cache notes\n");
  unsetenv("XDG_CACHE_HOME");
}

}  // namespace
}  // namespace prof::test
