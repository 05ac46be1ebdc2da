#include "symbolize/dwarf/source_map.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "core/binary/elf_writer.h"
#include "core/binary/symbol_table.h"
#include "tests/support/sandbox.h"
#include "tests/support/small_deflate_blocks.h"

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
    EXPECT_EQ(map->units_held(), 1U);
  }
}

/// A library of 40 units, whose functions each have an inlined call. The parameter builds it from *.c.
class ManyUnits : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    box.must(R"(echo 'static inline int twice(volatile int* p) { return *p + *p; }' > twice.h
      for u in {1..40}; do
        echo '#include "twice.h"' > $u.c
        for f in {1..80}; do echo "int f${u}_$f(volatile int* p) { return twice(p + $u) * $f; }"; done >> $u.c
      done
      )" + GetParam());
    file = ElfFile::open(box.path("lib.so"));
    for_each_function(*file, [&](const Symbol& symbol, bool /*is_defined*/) {
      if (symbol.name.starts_with('f') && isdigit(symbol.name[1]) != 0) functions[symbol.name] = symbol.range.start;
    });
    ASSERT_EQ(functions.size(), 3200U);
    SectionContents sections;
    for (const ElfFile::Section& section : file->sections()) {
      if (section.name.starts_with(".debug_")) sections[section.name] = as_text(section.bytes);
    }
    const std::string info = sections.extract(".debug_info").mapped();
    sections[".zdebug_info"] =
        "ZLIB" + std::string(as_text(bytes_of(__builtin_bswap64(info.size())))) + in_small_deflate_blocks(info);
    packed = ElfFile::open(memory_file(elf_file_of(sections, file->machine())), "packed");
    sparseness = {0, info.size() / 3};
    ASSERT_GT(sparseness.part_size, 64 << 10);
  }

  Sandbox box;
  std::unique_ptr<ElfFile> file;
  std::unique_ptr<ElfFile> packed;
  Sparseness sparseness;
  std::map<std::string_view, ElfAddress> functions;
  Warnings warnings;
};

TEST_P(ManyUnits, SparseSectionGivesTheSameFramesInAnyOrder) {
  const auto whole = SourceMap::open(*file, nullptr, warnings);
  const auto describe = [](const SourceFrames& frames) {
    std::string text;
    for (const SourceFrame& frame : frames) text += fmt::format("{} {}:{};", frame.name, frame.file, frame.line);
    return text;
  };
  std::vector<std::pair<std::string_view, ElfAddress>> order(functions.begin(), functions.end());
  std::ranges::sort(order, {}, [](const auto& function) { return function.second; });
  std::mt19937 random(3);
  for (int round = 0; round < 3; ++round, std::ranges::shuffle(order, random)) {
    const auto sparse = SourceMap::open(*packed, nullptr, warnings, {}, sparseness);
    if (round == 1) sparse->read_ahead();
    size_t inlined = 0;
    for (const auto& [name, address] : order) {
      const SourceFrames frames = sparse->frames_at(address, true, true);
      ASSERT_EQ(describe(frames), describe(whole->frames_at(address, true, true)));
      ASSERT_TRUE(!frames.empty() && frames.back().name == name) << name;
      inlined += frames.front().name == "twice" ? 1 : 0;
    }
    EXPECT_EQ(inlined, order.size());
    EXPECT_TRUE(round > 0 || sparse->units_held() < 40) << "one pass is to leave units behind";
    EXPECT_TRUE(sparse->defines("f17_3"));
  }
}

INSTANTIATE_TEST_SUITE_P(Built, ManyUnits,
                         testing::Values("gcc -O1 -g -fPIC -shared *.c -o lib.so && dwz lib.so",
                                         "gcc -O1 -g -fPIC -shared -flto *.c -o lib.so",
                                         "clang -O1 -gdwarf-4 -fPIC -shared *.c -o lib.so"));

}  // namespace
}  // namespace prof::test
