// Zip archives and .dwp packages.
#include <gmock/gmock.h>

#include "core/binary/finding/zip_archive.h"
#include "core/binary/package_index.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class ZipArchive : public testing::Test {
 protected:
  ZipArchive() {
    const Sandbox box;
    box.write("pack.py", R"(import zipfile
with zipfile.ZipFile("a.zip", "w") as archive:
    archive.comment = b"a comment"
    archive.writestr("plain", "as it is")
    archive.writestr("unwanted", "left out")
    archive.writestr("lib/packed", "x" * 500, zipfile.ZIP_DEFLATED)
)");
    archive = box.must("python3 pack.py; cat a.zip").out;
  }

  static std::map<std::string, std::string> contents_of(const std::string& bytes) {
    std::map<std::string, std::string> contents;
    for (const ZipMember& member :
         zip_members(as_bytes(bytes), [](std::string_view name) { return name != "unwanted"; }))
      contents[std::string(member.name)] = member.unpack();
    return contents;
  }

  std::string archive;
};

TEST_F(ZipArchive, GivesStoredAndDeflatedMembersEvenBehindALauncher) {
  for (const std::string launcher : {"", "#!/bin/sh\nexec java -jar $0\n"}) {
    EXPECT_THAT(contents_of(launcher + archive),
                ElementsAre(Pair("lib/packed", std::string(500, 'x')), Pair("plain", "as it is")));
  }
}

TEST_F(ZipArchive, SizeThatTheDataCannotHaveGivesNothing) {
  constexpr size_t kSizeInEntry = 24;
  archive.replace(archive.rfind("PK\1\2") + kSizeInEntry, 4, "\xff\xff\xff\x0f");
  EXPECT_THAT(contents_of(archive), ElementsAre(Pair("lib/packed", ""), Pair("plain", "as it is")));
  EXPECT_THAT(contents_of(archive.substr(archive.find("PK\1\2"))), IsEmpty());
}

TEST(PackageIndex, UnitsWhoseIdsCollideEachGetTheirOwnParts) {
  const std::vector<uint32_t> index{5, 2, 2, 4,              // The version, columns, units and slots.
                                    0, 0, 1, 0, 5, 0, 0, 0,  // Both ids belong in slot 1, and the second has moved on.
                                    0, 1, 2, 0,              // The row of each slot.
                                    1, 3,                    // The columns: .debug_info and .debug_abbrev.
                                    0, 0, 5, 2,              // The offsets.
                                    5, 2, 6, 1};             // The sizes.
  PackageSections package{.index = {reinterpret_cast<const uint8_t*>(index.data()), index.size() * 4},
                          .info = as_bytes("firstsecond"),
                          .abbrev = as_bytes("aab")};
  EXPECT_THAT(extract_unit(package, 1), ElementsAre(Pair(".debug_abbrev.dwo", "aa"), Pair(".debug_info.dwo", "first")));
  EXPECT_THAT(extract_unit(package, 5), ElementsAre(Pair(".debug_abbrev.dwo", "b"), Pair(".debug_info.dwo", "second")));
  EXPECT_THAT(extract_unit(package, 9), IsEmpty());
  package.index = package.index.first(package.index.size() - 1);
  EXPECT_THAT(extract_unit(package, 1), IsEmpty());
}

}  // namespace
}  // namespace prof::test
