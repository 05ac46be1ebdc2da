// What is kept in the cache folder gives the answers that the files themselves give.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <ranges>

#include "core/unwind/rules/file_rules.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

class DerivedFiles : public testing::Test, public Sandbox {
 protected:
  void SetUp() override { setenv("XDG_CACHE_HOME", folder().c_str(), 1); }
  void TearDown() override { unsetenv("XDG_CACHE_HOME"); }

  /// A library of 5,000 functions of a byte or four each. All have one build id.
  std::unique_ptr<ElfFile> library(const std::string& name, const std::string& prefix, const char* age = "1 hour ago") {
    must(
        fmt::format("seq 5000 | sed 's/.*/.type {1}&,%function; {1}&: nop; .size {1}&,.-{1}&/' > all.s; "
                    "gcc -shared -nostdlib -Wl,--build-id=0x1234 all.s -o new; cat new > {0}; touch -d '{2}' {0}",
                    name, prefix, age));
    return ElfFile::open(path(name));
  }
  static std::string first_name(const ElfFile& file) {
    const SymbolTable table(std::array{&file});
    return std::string(table.find(file.section(".text")->range.start).value().name);
  }
  std::string kept() const { return must("ls prof 2>/dev/null | wc -l").out; }
};

TEST_F(DerivedFiles, SymbolsAreThoseOfTheVeryFileWhateverItsBuildId) {
  EXPECT_EQ(first_name(*library("a.so", "fresh", "now")), "fresh1");
  EXPECT_EQ(kept(), "0\n");
  const std::unique_ptr<ElfFile> first = library("a.so", "one");
  EXPECT_EQ(first_name(*first), "one1");
  const std::string inode = must("ls -i prof").out;
  EXPECT_EQ(first_name(*first), "one1");
  EXPECT_EQ(must("ls -i prof").out, inode);
  EXPECT_EQ(kept(), "1\n");
  must("printf damage | dd of=$(echo prof/*) bs=1 seek=2 conv=notrunc");
  EXPECT_EQ(first_name(*first), "one1");
  EXPECT_EQ(first_name(*library("b.so", "other")), "other1");
  EXPECT_EQ(first_name(*library("a.so", "again")), "again1");
}

TEST_F(DerivedFiles, StoredRulesAreThoseThatWouldBeCompiled) {
  must("cp $(gcc -print-file-name=libc.so.6) libc; touch -d '1 hour ago' libc");
  const std::unique_ptr<ElfFile> file = ElfFile::open(path("libc"));
  const ElfAddress text = file->section(".text")->range.start;
  RuleSet rules(host_architecture());
  const auto sites_from = [&](uint64_t first, bool saves) {
    FileRules own(host_architecture(), *file, rules);
    std::vector<std::tuple<const Rule*, Site::Arrival, bool, bool>> sites;
    for (uint64_t offset = first; offset < 100'000; offset += 28) {
      for (const bool is_return_address : {false, true}) {
        if (is_return_address && !own.call_before(text + offset)) continue;
        const Site site = own.site(text + offset, is_return_address);
        sites.emplace_back(site.rule, site.arrival, site.audited, site.is_landing);
      }
    }
    if (saves) own.save();
    return sites;
  };
  const auto others = sites_from(12, false);
  const auto compiled = sites_from(0, true);
  StoredRules stored(*file, rules);
  const auto is_stored = [&](uint64_t step) { return stored.row_at(text + 28 * step) != nullptr; };
  EXPECT_GT(std::ranges::count_if(std::views::iota(uint64_t{0}, uint64_t{3000}), is_stored), 1500);
  EXPECT_TRUE(sites_from(0, false) == compiled);
  EXPECT_TRUE(sites_from(12, true) == others);
  EXPECT_TRUE(sites_from(0, false) == compiled);
}

}  // namespace
}  // namespace prof::test
