#include <gtest/gtest.h>

#include "symbolize/demangle/demangle.h"
#include "symbolize/kernel_symbols.h"
#include "tests/support/sandbox.h"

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

TEST(Demangle, DOCamlAndTheJvm) {
  EXPECT_EQ(short_name("_D4shop4Cart5totalMxFiZm"), "shop.Cart.total");
  EXPECT_EQ(full_name("_D4shop4Cart5totalMxFiZm"), "shop.Cart.total(int) const");
  EXPECT_EQ(short_name("_D4shop5outerFiZ5innerMFZv.part.0"), "shop.outer.inner");
  for (const char* symbol : {"camlStdlib__List__map_482", "camlStdlib__List.map_482", "camlStdlib__List$map_482"})
    EXPECT_EQ(short_name(symbol), "Stdlib.List.map_482");
  EXPECT_EQ(short_name("camlShop__$2b$2b_12"), "Shop.++_12");
  EXPECT_EQ(short_name("camlShop$add_12"), "Shop.add_12");
  EXPECT_EQ(short_name("Ljava/lang/String;indexOf([BLjava/lang/String;)I"), "java.lang.String.indexOf");
  EXPECT_EQ(full_name("LShop;add([[BLa/B;)V"), "Shop.add(byte[][], a.B)");
}

TEST(Demangle, PlainNamesOfASimilarFormStay) {
  for (const char* name : {"_DYNAMIC", "_D3x", "_Done", "caml_alloc", "camlInit", "camlIdl__free", "camlInit_2",
                           "list__append", "Load", "LazyCompile:f;g(x)y"}) {
    EXPECT_EQ(short_name(name), name);
    EXPECT_FALSE(is_mangled(name)) << name;
  }
}

TEST(Demangle, DNameThatDoublesAtEachLevelIsLeftAlone) {
  // Each parameter is an associative array from the one before to the one before.
  std::string symbol = "_D1fFHiiHQeQg";
  for (int level = 0; level < 40; ++level) symbol += "HQgQi";
  symbol += "Zv";
  EXPECT_EQ(short_name(symbol), symbol);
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

class Kallsyms : public testing::Test {
 protected:
  Kallsyms() { setenv("XDG_CACHE_HOME", box.folder().c_str(), 1); }
  ~Kallsyms() override { unsetenv("XDG_CACHE_HOME"); }

  KernelSymbolTable table_of(std::string_view text) const {
    box.write("kallsyms", text);
    return KernelSymbolTable::read(open_regular_file(box.path("kallsyms")).get(),
                                   "disk 4096 1 - Live 0xffffffffc0000000 (O)\n");
  }

  Sandbox box;
  KernelSymbolTable table = table_of(
      "ffffffff81000100 T second\nffffffff81000000 t first\nffffffff81000200 D data\n"
      "ffffffffc0000000 t driver\t[disk]\nffffffffc0002000 t filter\t[bpf]\n");
};

TEST_F(Kallsyms, FindsCodeAndNothingElse) {
  EXPECT_EQ(table.find(0xffffffff810000ff), "first");
  EXPECT_EQ(table.find(0xffffffff81000100), "second");
  EXPECT_EQ(table.find(0xffffffff81000208), "");
  EXPECT_EQ(table.find(0xffffffffc0000010), "driver");
  EXPECT_EQ(table.find(0xffffffffc0001010), "");
  EXPECT_EQ(table.find(0xffffffffc0002010), "filter");
  EXPECT_EQ(table_of("0000000000000000 T hidden\n").find(0x10), "");
}

TEST_F(Kallsyms, CacheServesOnlyTheSameKernelAndOnlyWhenIntact) {
  table.store("this boot");
  EXPECT_EQ(KernelSymbolTable::from_cache("this boot").value().find(0xffffffff81000100), "second");
  EXPECT_EQ(KernelSymbolTable::from_cache("this boot").value().find(0xffffffffc0002010), "");
  EXPECT_FALSE(KernelSymbolTable::from_cache("next boot"));
  EXPECT_EQ(box.must("stat -c %a prof/*").out, "600\n");
  box.must("sed -i s/second/SECOND/ prof/*");
  EXPECT_FALSE(KernelSymbolTable::from_cache("this boot"));
}

}  // namespace
}  // namespace prof::test
