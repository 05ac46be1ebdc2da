// Frames get the right names, or none.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

using Naming = RecordingTest;

TEST_F(Naming, InlinedFramesLinesAndFullNames) {
  must("g++ -O2 -g $W/inlined_shares.cpp -o app");
  const Stacks stacks = record("-o out.pb.gz -- ./app");
  const std::string both = ";main;geometry::Mesh::refine;geometry::Mesh::both;";
  EXPECT_TRUE(stacks.divide(both + "geometry::coarse<1>;spin;", both + "geometry::Mesh::fine;spin;", 0.25));

  const auto shown_with = [&](const std::string& options) {
    return Stacks(must("prof report out.pb.gz -o - " + options).out);
  };
  const std::string line = must("grep -n 'looks for this line' $W/inlined_shares.cpp | cut -d: -f1 | tr -d '\n'").out;
  EXPECT_TRUE(shown_with("--no-inline").never("::both;|;spin;"));
  EXPECT_TRUE(shown_with("--lines").matching("::fine").mostly(R"(::both \(inlined_shares.cpp:)" + line + R"(\);)", 1));
  EXPECT_TRUE(shown_with("--annotate").mostly(R"(::refine;geometry::Mesh::both_\[i\];)"));
  EXPECT_TRUE(shown_with("--full-names").mostly(R"(;geometry::Mesh::refine\(double, char const\*\);)"));
}

TEST_F(Naming, StrippedFunctionsAreKnownByTheirStart) {
  build("shares.c");
  const auto start_of = [&](const std::string& name) {
    return fmt::format(R"(;app\+0x{:x};)", std::stoul(must("nm app | grep -w " + name).out, nullptr, 16));
  };
  const std::string light = start_of("light");
  const std::string heavy = start_of("heavy");
  must("strip app");
  const Stacks stacks = record("-- ./app");
  EXPECT_TRUE(stacks.divide(light, heavy, 0.25));
  EXPECT_TRUE(stacks.mostly(light + "|" + heavy));
  EXPECT_GT(statistic("whole_percent"), 98);
  EXPECT_LT(statistic("named_percent"), 50);
  EXPECT_THAT(messages, ContainsRegex("unnamed in app: .*--debug-dir"));
}

TEST_F(Naming, SystemDebugFilesAreFoundByBuildId) {
  build("library_calls.c");
  EXPECT_TRUE(
      record("--lines -- ./app sort").mostly(R"(;msort_with_tmp \(msort.c:[0-9]+\);|;qsort_r \(qsort.c:[0-9]+\);)"));
}

TEST_F(Naming, ProgramsThatTakeTurnsAtOnePathKeepTheirOwnNames) {
  for (const std::string linking : {"", "-Wl,--build-id=none", "-Wl,--build-id=0x1234abcd"}) {
    must("for name in first second; do gcc -O2 -DHEAVY=$name $W/shares.c -o $name " + linking + "; done");
    const Stacks stacks = record("-- sh -c 'cp first app; ./app 0.2; cp second app; ./app 0.6; rm app'");
    EXPECT_TRUE(stacks.divide(";main;work;first;", ";main;work;second;", 0.25)) << linking;
  }
}

TEST_F(Naming, LargeFileOverwrittenInPlaceIsNeverNamedFromItsReplacement) {
  must("gcc -O2 $W/shares.c -o app; gcc -O2 -DHEAVY=impostor $W/shares.c -o other; truncate -s 8M app");
  const Stacks stacks = record("-- sh -c './app 0.3; sleep 0.2; cp other app'");
  EXPECT_TRUE(stacks.never("impostor"));
  EXPECT_THAT(messages, HasSubstr("app was overwritten"));
}

TEST_F(Naming, ProgramThatOverlayfsHasCopiedUpKeepsItsNames) {
  write("inside", R"(mount -t overlay overlay -o lowerdir=low,upperdir=up,workdir=work top
    chmod 711 top/app; exec "$@")");
  must("mkdir low up work top; gcc -O2 $W/shares.c -Wl,--build-id=none -o low/app");
  if (run("unshare -m sh -e inside true").status != 0) GTEST_SKIP() << "needs root and overlayfs";
  expect_shares(record("-- top/app", "unshare -m sh -e inside prof"));
}

TEST_F(Naming, LibrariesThatTakeTurnsAtOneAddress) {
  build("odd_code.c");
  must(
      "plugin() { gcc -O2 -shared -fPIC -DPLUGIN=$1 -DUNITS=$2 $W/odd_code.c -o $1.so; }; plugin light 3; plugin heavy "
      "9");
  EXPECT_TRUE(record("-- ./app plugins").divide(";main;run_plugin;light;", ";main;run_plugin;heavy;", 0.25));
}

TEST_F(Naming, TextMovedToAnonymousMemoryKeepsItsNames) {
  build("odd_code.c");
  EXPECT_TRUE(record("-- ./app moved").mostly(kToMain + "moved;"));
  const Job target = start("exec ./app moved 60");
  await(fmt::format("grep -q 'r-xp 00000000 00:00 0 *$' /proc/{}/maps && grep -qx app /proc/{}/comm", target.pid(),
                    target.pid()));
  EXPECT_TRUE(record(fmt::format("-p {} -d 0.5", target.pid())).mostly(kToMain + "moved;"));
}

TEST_F(Naming, PltStubsOfEveryLinker) {
  for (const std::string flags : {"", "-fuse-ld=lld", is_aarch64() ? "$HARDENED" : "$HARDENED -Wl,-z,ibtplt"}) {
    build("odd_code.c", "-fno-builtin " + flags);
    EXPECT_GT(record("-F 4000 -- ./app stubs").count(kToMain + "call_stubs;labs@plt;"), 5) << flags;
  }
}

TEST_F(Naming, PublicAliasWithNoSizeAndASplitFunction) {
  build("odd_code.c");
  EXPECT_TRUE(record("-- ./app pieces").mostly(kToMain + "bare;whole;$"));
}

TEST_F(Naming, FoldedFunctionHasTheInlinedCallsAndLinesOfOneTwin) {
  for (const std::string compiler :
       {"clang -fuse-ld=lld", "gcc -fno-ipa-icf -fuse-ld=gold", "clang++ -x c++ -fuse-ld=lld"}) {
    for (const std::string renaming : {"", "-Dfirst=first_but_longer"}) {
      must(fmt::format("{} {} -O2 -g -ffunction-sections -Wl,--icf=all $W/twins.c -o app", compiler, renaming));
      ASSERT_EQ(must("nm app | grep 'first\\|second' | cut -d' ' -f1 | uniq | wc -l").out, "1\n");
      const Stacks stacks = record("--lines -- ./app").matching("_part");
      EXPECT_TRUE(stacks.mostly(
          R"(;first[a-z_]* \(twins.c:14\);first_part \(twins.c:1[01]\);|;second \(twins.c:8\);second_part \(twins.c:[45]\);)",
          1))
          << compiler << renaming;
    }
  }
}

TEST_F(Naming, LambdasOfOneFunctionAreNumberedAsInTheSource) {
  write("app.cpp", R"(#include <functional>
    #include "spin.h"
    __attribute__((noipa)) void call(const std::function<void()>& work) { work(); }
    int main() {
      FOR_CPU_SECONDS(0.5) { call([] { spin(1); }); call([] { spin(3); }); }
    })");
  must("g++ -O2 -g -I$W app.cpp -o app");
  EXPECT_TRUE(record("-- ./app")
                  .divide(R"(;main::\{lambda#1\}::operator\(\);)", R"(;main::\{lambda#2\}::operator\(\);)", 0.25));
}

TEST_F(Naming, DFunctionsAndTheirInlinedCalls) {
  write("shop.d", R"(module shop;
    struct Cart(T) {
      T sum = 3;
      pragma(inline, true) void add(T item) { sum = sum * sum * sum * sum + item; }
      pragma(inline, false) void fill(int count) { foreach (item; 0 .. count) add(item); }
    }
    int main(string[] arguments) { Cart!long cart; cart.fill(100_000_000 + cast(int) arguments.length); return cart.sum == 1; })");
  must("gdc -O2 -g shop.d -o app");
  const std::string cart = R"(;shop\.Cart!\(long\)\.Cart\.)";
  const Stacks stacks = record("-o out.pb.gz -- ./app");
  EXPECT_TRUE(stacks.mostly(";D main" + cart + "fill;", 0.9));
  EXPECT_GT(stacks.count(cart + "fill" + cart + "add;"), 0);
  EXPECT_TRUE(Stacks(must("prof report out.pb.gz --full-names -o -").out).mostly(cart + R"(fill\(int\);)", 0.9));
}

TEST_F(Naming, AdaIsDemangledAndCOfTheSameFormIsNot) {
  write("shop.ads", "package Shop is procedure Fill; pragma No_Inline (Fill); Filled : Boolean; end Shop;");
  write("shop.adb", R"(package body Shop is
      procedure Work; pragma Import (C, Work, "plain__c");
      procedure Fill is begin Work; Filled := True; end Fill;
    end Shop;)");
  write("app.adb", "with Shop; procedure App is begin Shop.Fill; Shop.Filled := False; end App;");
  write("plain.c", "#include \"spin.h\"\nvoid plain__c(void) { FOR_CPU_SECONDS(0.3) spin(1); }");
  for (const std::string flags : {"", "-g"}) {
    must(fmt::format("gcc -O2 -I$W -c plain.c; gnatmake -q -f -O2 {} app.adb -largs plain.o", flags));
    EXPECT_TRUE(record("--full-names -- ./app").mostly(R"(;main;app;shop\.fill;plain__c;)", 0.9)) << flags;
  }
}

TEST_F(Naming, TruncatedFileCostsOnlyItsOwnNames) {
  build("shares.c");
  must("truncate -s -2500 app");
  const Stacks stacks = record("-- ./app");
  EXPECT_TRUE(stacks.mostly(R"(^app;app\+0x[0-9a-f]+;__libc_start_main;[^;]*(;app\+0x[0-9a-f]+){3};)"));
  EXPECT_THAT(messages, HasSubstr("app is truncated or corrupt"));
}

}  // namespace
}  // namespace prof::test
