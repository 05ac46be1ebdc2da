// Debug information, wherever it is kept, and never from the wrong build.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

const std::string kInlined =
    ";main;geometry::Mesh::refine;geometry::Mesh::both;(geometry::coarse<1>|geometry::Mesh::fine);spin;";
const std::string kCompile = "g++ -O2 -g $W/inlined_shares.cpp -o app ";
const std::string kSeparate = "; objcopy --only-keep-debug app app.debug; strip app";
const std::string kLink = "; objcopy --add-gnu-debuglink=app.debug app";

/// The unit that matters comes second, so that none of its parts is at the start of a section.
std::string split_in_two(const std::string& compiler) {
  return fmt::format(
      "{0} -O2 -g -gsplit-dwarf -c -Dmain=unused -Dgeometry=other $W/inlined_shares.cpp -o a.o; "
      "{0} -O2 -g -gsplit-dwarf -c $W/inlined_shares.cpp -o b.o; {0} a.o b.o -o app",
      compiler);
}

struct Layout {
  const char* name;
  std::string build;
  const char* options = "";
};

class DebugLayout : public RecordingTest, public testing::WithParamInterface<Layout> {};

TEST_P(DebugLayout, GivesNamesInlinesAndLines) {
  if (GetParam().build.find("dwz") != std::string::npos && !has_program("dwz")) GTEST_SKIP() << "needs dwz";
  must(GetParam().build);
  EXPECT_TRUE(record(fmt::format("{} -o out.pb.gz -- ./app", GetParam().options)).mostly(kInlined));
  EXPECT_THAT(messages, Not(HasSubstr("warning")));
  EXPECT_TRUE(Stacks(must("prof report out.pb.gz --lines -o -").out)
                  .mostly(R"(::both \(inlined_shares.cpp:1[0-9]\);[^;]*;spin \(spin.h:)"));
}

INSTANTIATE_TEST_SUITE_P(
    Kept, DebugLayout,
    testing::Values(
        Layout{"ByClang", "clang++ -O2 -g $W/inlined_shares.cpp -o app"},
        Layout{"WithLto", kCompile + "-flto -fno-ipa-sra -fno-ipa-cp"}, Layout{"AsDwarf4", kCompile + "-gdwarf-4"},
        Layout{"InZlib", kCompile + "-gz"}, Layout{"InOldZlib", kCompile + "-gz=zlib-gnu"},
        Layout{"InZstd", kCompile + "; objcopy --compress-debug-sections=zstd app"},
        Layout{"InDwoFiles", kCompile + "-gsplit-dwarf"},
        Layout{"InDwoFilesThatMoved", "mkdir old; cd old; " + kCompile + "-gsplit-dwarf; mv * ..; cd ..; rmdir old"},
        Layout{"InDwoFilesOfARelativeFolder",
               "mkdir sub; cd sub; " + kCompile + "-gz -gsplit-dwarf -fdebug-prefix-map=$PWD=sub; mv app .."},
        Layout{"InClangsDwoFiles", "clang++ -O2 -g -gsplit-dwarf -c $W/inlined_shares.cpp; clang++ *.o -o app"},
        Layout{"BehindALink", kCompile + kSeparate + kLink},
        Layout{"BehindALinkWithOnlyAChecksum",
               kCompile + "-Wl,--build-id=none" + kSeparate + kLink + "; mkdir .debug; mv app.debug .debug"},
        Layout{"InABuildIdFolder",
               kCompile + "-Wl,--build-id=0xab12cd34" + kSeparate +
                   "; mkdir -p d/.build-id/ab; mv app.debug d/.build-id/ab/12cd34.debug",
               "--debug-dir d"},
        Layout{"UnderAnyName", kCompile + "; mkdir -p d/e; cp app d/e/unstripped; strip app", "--debug-dir d"},
        Layout{"InAPackageOfDwarf4", split_in_two("g++ -gdwarf-4") + "; dwp -e app; rm *.dwo"},
        Layout{"InAPackageOfDwarf5", split_in_two("clang++ -gdwarf-5") + "; llvm-dwp -e app -o app.dwp; rm *.dwo"},
        Layout{"InAPackageInAFolder",
               split_in_two("clang++ -gdwarf-4") + "; mkdir d; llvm-dwp -e app -o d/app.dwp; rm *.dwo" + kSeparate +
                   "; mv app.debug d",
               "--debug-dir d"},
        Layout{"BesideAnotherWithItsBuildId",
               kCompile + "-Wl,--build-id=0xab12cd34; mkdir d; cp app d/m; strip app; gcc -g $W/shares.c "
                          "-Wl,--build-id=0xab12cd34 -o d/app; cp d/app d/z",
               "--debug-dir d"},
        Layout{"SharedAsInDwarf5", kCompile + "; cp app twin; dwz -5 -m shared.debug -M shared.debug app twin"},
        Layout{"SharedAsInDwarf5InAFolder",
               kCompile + "; cp app twin; mkdir d; dwz -5 -m d/any -M /gone/shared.debug app twin", "--debug-dir d"},
        Layout{"SharedByDwz", kCompile + "; cp app twin; dwz -m shared.debug -M shared.debug app twin"}),
    [](const auto& parameter) { return parameter.param.name; });

class DebugFile : public RecordingTest {
 protected:
  /// One warning, stacks still whole, and no name from the program at all.
  void expect_unnamed_with_warning(const std::string& arguments, const std::string& warning) {
    EXPECT_TRUE(record(arguments + " -- ./app").never("geometry|light|heavy"));
    EXPECT_GT(statistic("whole_percent"), 95);
    EXPECT_THAT(messages, ContainsRegex("warning: [^\n]*" + warning));
    EXPECT_THAT(messages, Not(ContainsRegex("warning.*warning")));
  }

  /// A port on loopback that accepts connections, and never answers.
  int listen_silently() {
    listener = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(listen(listener.get(), 8), 0);
    getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
  }

  Descriptor listener;
};

TEST_F(DebugFile, MiniDebugInfoGivesSymbols) {
  build("shares.c");
  must("objcopy --only-keep-debug app mini; xz mini; strip app; objcopy --add-section .gnu_debugdata=mini.xz app");
  expect_shares(record("-- ./app"));
}

TEST_F(DebugFile, FromAnotherBuildIsRefused) {
  for (const std::string flags : {"", "-Wl,--build-id=none"}) {
    must(fmt::format("{0}{1}{2}{3}; gcc -O2 -g $W/shares.c -o app.debug {1}", kCompile, flags, kSeparate, kLink));
    expect_unnamed_with_warning("", "app.debug is damaged or from another build");
  }
}

TEST_F(DebugFile, FromAnotherBuildInTheGivenFolderIsSaid) {
  for (const std::string flags : {"", "-Wl,--build-id=0xab12cd34"}) {
    must(fmt::format("{0}{1}; strip app; mkdir -p d; gcc -O2 -g $W/shares.c -o d/app.debug {1}", kCompile, flags));
    expect_unnamed_with_warning("--debug-dir d", "d/app.debug is from another build");
  }
}

TEST_F(DebugFile, ThatIsMissingOrTruncatedIsSaid) {
  must(kCompile + kSeparate + kLink + "; truncate -s 3000 app.debug");
  expect_unnamed_with_warning("", "app.debug is (truncated|damaged)");
  must("rm app.debug");
  expect_unnamed_with_warning("", "app.debug, which is missing");
}

TEST_F(DebugFile, MissingOrCorruptPartsCostOnlyTheInlines) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"-gsplit-dwarf; rm *.dwo", "dwo, which is missing"},
      {"-gsplit-dwarf -gdwarf-4; dwp -e app; g++ -O1 -g -gsplit-dwarf -gdwarf-4 $W/inlined_shares.cpp -o app; rm *.dwo",
       "not in its .dwp package"},
      {"; cp app twin; dwz -5 -m shared.debug -M shared.debug app twin; rm shared.debug",
       "shared.debug, which is missing"},
      {"; cp app twin; dwz -m shared.debug -M shared.debug app twin; cp twin shared.debug",
       "shared.debug, which is missing"},
      {R"(-gz; printf garbage | dd of=app bs=1 conv=notrunc seek=$((16#$(objdump -h app | awk '$2 == ".debug_info" { print $6 }') + 60)))",
       "is corrupt"}};
  for (const auto& [damage, warning] : cases) {
    must(kCompile + damage);
    EXPECT_TRUE(record("-- ./app").mostly(kToMain + "geometry::Mesh::refine;"));
    EXPECT_THAT(messages, HasSubstr(warning));
  }
}

TEST_F(DebugFile, IsReadCompressedWithANewLibdw) {
  if (run("test -d $PROF_RUNTIMES/new-libdw").status != 0) return skip_for_want_of("a new libdw");
  const std::string setting = "LD_LIBRARY_PATH=$PROF_RUNTIMES/new-libdw/lib ";
  if (std::getenv("PROF_UNDER_TEST") != nullptr) GTEST_SKIP() << "that build has a libdw of its own";
  ASSERT_THAT(must(setting + "ldd $(command -v prof)").out, HasSubstr("new-libdw/lib/libdw.so"));
  for (const std::string packing : {"-gz", "-gz=zlib-gnu", "; objcopy --compress-debug-sections=zstd app"}) {
    must(kCompile + packing);
    EXPECT_TRUE(record("-- ./app", setting + "prof").mostly(kInlined)) << packing;
  }
}

TEST_F(DebugFile, NamesAProfileAfterwardsWithoutTheBinary) {
  must(kCompile + kSeparate + "; mkdir symbols; mv app.debug symbols");
  const Stacks before = record("-o out.pb.gz -- ./app");
  EXPECT_TRUE(before.never("geometry"));
  const Stacks after(must("rm app; prof report out.pb.gz --debug-dir symbols -o -").out);
  EXPECT_TRUE(after.mostly(kInlined));
  EXPECT_EQ(after.total(), before.total());
}

TEST_F(DebugFile, DebuginfodIsAskedOnlyOnRequestAndNotForLong) {
  must(kCompile + "; strip app");
  const std::string prof = fmt::format("DEBUGINFOD_URLS=http://127.0.0.1:{} prof", listen_silently());
  record("-- ./app", prof);
  EXPECT_FALSE(Descriptor(accept(listener.get(), nullptr, nullptr)));
  record("--debuginfod --debuginfod-timeout 1s -- ./app", prof);
  EXPECT_TRUE(Descriptor(accept(listener.get(), nullptr, nullptr)));
  EXPECT_THAT(messages, HasSubstr("debuginfod was silent for 1 s"));
}

TEST_F(DebugFile, ComesFromARealDebuginfod) {
  // The server cannot be told an address to bind, so it gets a network namespace that has only loopback.
  const std::string isolated = geteuid() == 0 ? "unshare -n " : "unshare -rn ";
  if (run(isolated + "true").status != 0) GTEST_SKIP() << "needs a network namespace";
  must(kCompile + "-Wl,--build-id=0xab12cd34; mkdir served; cp app served; strip app");
  write("inside", R"(ip link set lo up
    debuginfod -d :memory: -p 8002 -F served 2>/dev/null & trap "kill $!" EXIT
    export DEBUGINFOD_URLS=http://127.0.0.1:8002
    until curl -sf -o /dev/null $DEBUGINFOD_URLS/buildid/ab12cd34/debuginfo; do ((SECONDS < 60)); sleep 0.1; done
    prof record -o bare.pb.gz -- ./app
    prof report bare.pb.gz --debuginfod -o later.folded
    rm -r .cache; prof record --debuginfod -o out.folded -- ./app)");
  must(isolated + "bash -e inside");
  EXPECT_TRUE(Stacks(read("out.folded")).mostly(kInlined));
  EXPECT_TRUE(Stacks(read("later.folded")).mostly(kInlined));
}

}  // namespace
}  // namespace prof::test
