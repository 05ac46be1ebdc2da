#include "symbolize/dwarf/line_table.h"

#include <dwarf.h>
#include <gtest/gtest.h>

#include "symbolize/dwarf/unit_table.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

class LineTableBesideLibdw : public testing::TestWithParam<std::string> {};

TEST_P(LineTableBesideLibdw, GivesTheSameLineForEveryAddress) {
  const Sandbox box;
  box.must(GetParam() + " -O2 -ffunction-sections $W/inlined_shares.cpp -o app");
  const auto file = ElfFile::open(box.path("app"));
  const auto dwarf = DwarfFile::open(*file, DwarfFile::Purpose::kSource);
  UnitTable units(*dwarf);
  size_t compared = 0;
  units.for_each_root([&](Dwarf_Die root) {
    const LineTable table({dwarf->section("line"), dwarf->section("line_str"), dwarf->section("str")},
                          *units.number_of(root, DW_AT_stmt_list));
    for_each_range(root, [&](ElfRange range) {
      for (ElfAddress address = range.start; address < range.end; address = address + 1, ++compared) {
        Dwarf_Line* expected = dwarf_getsrc_die(&root, address.value);
        const std::vector<LineTable::Row> rows = table.rows_at(address);
        ASSERT_EQ(rows.empty(), expected == nullptr) << address.value;
        if (rows.empty()) continue;
        int line = 0;
        dwarf_lineno(expected, &line);
        ASSERT_EQ(rows.back().line, line) << address.value;
        const std::string name = table.file_name(rows.back().file);
        ASSERT_TRUE(!name.empty() && std::string_view(dwarf_linesrc(expected, nullptr, nullptr)).ends_with(name))
            << name;
      }
    });
    EXPECT_TRUE(table.rows_at({uint64_t{1} << 40}).empty());
  });
  EXPECT_GT(compared, 200U);
}

INSTANTIATE_TEST_SUITE_P(Built, LineTableBesideLibdw,
                         testing::Values("g++ -gdwarf-2", "g++ -gdwarf-4", "g++ -gdwarf-5", "g++ -gdwarf-5 -gdwarf64",
                                         "clang++ -gdwarf-4", "clang++ -gdwarf-5", "clang++ -gdwarf-5 -gdwarf64"));

// The linker leaves the rows of a discarded function at 0, from where they reach over the code that it has kept.
TEST(LineTable, RowsOfDiscardedCodeAreLeftOut) {
  const Sandbox box;
  const std::string address =
      box.must(
             "(echo 'int main(void) { return 0; } void unused(volatile int* p) {'; yes '*p += 1;' | head -9000; "
             "echo '}') > a.c; gcc -g -pie -fPIE -ffunction-sections -Wl,--gc-sections a.c; nm a.out | grep -w main")
          .out;
  const auto file = ElfFile::open(box.path("a.out"));
  const LineTable table({file->section_bytes(".debug_line"), file->section_bytes(".debug_line_str")}, 0);
  const std::vector<LineTable::Row> rows = table.rows_at({std::stoul(address, nullptr, 16) + 1});
  ASSERT_FALSE(rows.empty());
  for (const LineTable::Row& row : rows) EXPECT_EQ(row.line, 1U);
}

}  // namespace
}  // namespace prof::test
