#include <gtest/gtest.h>

#include "symbolize/demangle.h"
#include "symbolize/kernel_symbols.h"

namespace prof::test {
namespace {

TEST(Demangle, CxxWithAndWithoutParameters) {
  EXPECT_EQ(short_name("_ZNK4shop4Cart5totalB5cxx11Eib"), "shop::Cart::total");
  EXPECT_EQ(full_name("_ZNK4shop4Cart5totalB5cxx11Eib"), "shop::Cart::total[abi:cxx11](int, bool) const");
  EXPECT_EQ(short_name("_Z4lastIiET_S0_"), "last<int>");
  EXPECT_EQ(short_name("_Znwm@plt"), "operator new@plt");
}

TEST(Demangle, RustInBothManglings) {
  EXPECT_EQ(short_name("_ZN4shop4cart5total17h0123456789abcdefE"), "shop::cart::total");
  EXPECT_EQ(full_name("_ZN4shop4cart5total17h0123456789abcdefE"), "shop::cart::total::h0123456789abcdef");
  EXPECT_EQ(short_name("_RNvNtCs1234_4shop4cart5total.llvm.123"), "shop::cart::total");
}

TEST(Demangle, PiecesAndClonesTakeTheirFunctionsName) {
  for (const char* piece :
       {"parse.cold", "parse.part.0", "parse.isra.3.cold", "parse.constprop.0.isra.0", "_Z5parsev.cold.1"}) {
    EXPECT_EQ(short_name(piece), "parse");
  }
  for (const char* whole : {"main.main", "parse.0", ".cold", "main.cold.func1", "_Zbroken"})
    EXPECT_EQ(short_name(whole), whole);
}

TEST(Demangle, NameThatDoublesAtEachLevelIsLeftAlone) {
  std::string symbol = "_Z1fI1pIiiE";
  for (const char level : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY"))
    symbol += {'S', '0', '_', 'I', 'S', level, '_', 'S', level, '_', 'E'};
  symbol += "Evv";
  EXPECT_EQ(short_name(symbol), symbol);
}

TEST(KernelSymbols, FindsCodeAndNothingElse) {
  const KernelSymbols symbols(
      "ffffffff81000100 T second\nffffffff81000000 t first\nffffffff81000200 D data\nffffffffc0000000 t "
      "driver\t[module]\n");
  EXPECT_EQ(symbols.find(0xffffffff810000ff), "first");
  EXPECT_EQ(symbols.find(0xffffffff81000100), "second");
  EXPECT_EQ(symbols.find(0xffffffff81000208), "");
  EXPECT_EQ(symbols.find(0xffffffffc0000010), "driver");
  EXPECT_EQ(symbols.find(0xffffffffd0000000), "");
  EXPECT_EQ(KernelSymbols("0000000000000000 T hidden\n").find(0x10), "");
}

}  // namespace
}  // namespace prof::test
