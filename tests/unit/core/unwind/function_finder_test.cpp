#include "core/unwind/rules/function_finder.h"

#include <gtest/gtest.h>

#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

// Each is called from a function with CFI, and they lie in more gaps than are searched for one at a time.
TEST(FunctionFinder, StrippedFunctionsWithoutCfiAreFoundFromTheirCalls) {
  const Sandbox box;
  box.must(R"(for i in {1..8}; do
      echo "int bare$i(volatile int* p) { return *p * $i + *p; }" > $i.c
      echo "int bare$i(volatile int*); int call$i(int n) { return bare$i(&n) + 1; }" > call$i.c
      gcc -O1 -fPIC -fvisibility=hidden $NO_CFI -c $i.c && gcc -O1 -fPIC -c call$i.c && objects+=" $i.o call$i.o"
    done; gcc -shared $objects -o named.so && strip named.so -o lib.so)");
  const auto file = ElfFile::open(box.path("lib.so"));
  FunctionFinder finder(*file);
  size_t found = 0;
  for_each_function(*ElfFile::open(box.path("named.so")), [&](const Symbol& symbol, bool /*is_defined*/) {
    if (!symbol.name.starts_with("bare")) return;
    const std::optional<FunctionBounds> function = finder.guess(symbol.range.end - 1);
    found += !finder.find(symbol.range.start) && function && function->range.start == symbol.range.start ? 1 : 0;
  });
  EXPECT_EQ(found, 8U);
}

}  // namespace
}  // namespace prof::test
