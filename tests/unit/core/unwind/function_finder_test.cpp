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

// As in BusyBox. Each follows a function that never returns, and so has no end in sight.
TEST(FunctionFinder, StrippedFunctionsThatNothingCallsDirectlyAreFoundByTheirAddresses) {
  const Sandbox box;
  box.write("app.c", R"c(#include <stdio.h>
    #include <stdlib.h>
    #define DIE(name) __attribute__((noinline)) void name(int n) { exit(n + __LINE__); }
    DIE(first)
    int found_applet(int n, char** v) { if (n > 9) first(n); puts(*v); return n + puts(v[n]); }
    int (*table[])(int, char**) = {found_applet, 0};
    DIE(second)
    int main(int n, char** v) { if (n > 5) second(n); return n + table[n](n, v) + puts(*v); })c");
  for (const std::string flags : {"-fPIE -pie", "-fno-pie -no-pie"}) {
    box.must("gcc -O1 -fno-toplevel-reorder -fno-shrink-wrap $NO_CFI app.c -o named " + flags + "; strip named -o app");
    const auto file = ElfFile::open(box.path("app"));
    FunctionFinder finder(*file);
    size_t found = 0;
    for_each_function(*ElfFile::open(box.path("named")), [&](const Symbol& symbol, bool /*is_defined*/) {
      const std::optional<FunctionBounds> function = finder.guess(symbol.range.end - 1);
      const bool is_wanted = symbol.name == "found_applet" || (symbol.name == "main" && !is_aarch64());
      found += is_wanted && function && function->range.start == symbol.range.start ? 1 : 0;
    });
    EXPECT_EQ(found, is_aarch64() ? 1U : 2U) << flags;
  }
}

}  // namespace
}  // namespace prof::test
