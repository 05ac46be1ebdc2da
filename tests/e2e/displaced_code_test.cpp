// Code whose file is not where it was, or never was a file of its own. All of it is recorded without privileges.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

const std::string kNamed = kToMain + "run;entry;hidden;";
const std::string kAsUser = Sandbox::as_ordinary_user();

class DisplacedCode : public RecordingTest {
 protected:
  DisplacedCode() { build_both(""); }

  void build_both(const std::string& flags) const {
    build("displaced.c", flags);
    must("gcc -O2 -fomit-frame-pointer -shared -fPIC -DLIBRARY -Wl,-e,entry $W/displaced.c -o library.so " + flags);
  }

  Stacks wrapped(const std::string& command) { return record("-- " + command, ordinary_prof()); }

  Stacks attached(const std::string& command) {
    must("rm -f ready");
    const Job target = start(fmt::format("exec {}{} 60", kAsUser, command));
    await("test -e ready");
    return record(fmt::format("-p {} -d 0.3", target.pid()), ordinary_prof());
  }

  void expect_named(const std::string& command) {
    EXPECT_TRUE(wrapped(command).mostly(kNamed, 0.9)) << command;
    EXPECT_TRUE(attached(command).mostly(kNamed)) << command;
  }

  /// Leaves library.so nowhere but in deep/er/still, which is out of the search's reach.
  void hide_library() const { must("mkdir -p deep/er/still; mv library.so deep/er/still"); }
  const std::string hidden_library = "deep/er/still/library.so";
};

TEST_F(DisplacedCode, InAMemfdThatIsStillOpen) {
  hide_library();
  expect_named("./app memfd " + hidden_library);
}

TEST_F(DisplacedCode, ProgramThatRunsFromAMemfd) { expect_named("./app program app"); }

TEST_F(DisplacedCode, DeletedLibraryHasItsOriginalsNames) {
  expect_named("./app unlinked library.so");
  build_both("-Wl,--build-id=none -fuse-ld=lld");
  expect_named("./app closed library.so");
}

TEST_F(DisplacedCode, DeletedLibraryIsFoundInAnOpenJarOrInTheProgram) {
  hide_library();
  must("python3 -m zipfile -c natives.jar deep");
  EXPECT_TRUE(wrapped("env HELD=natives.jar ./app unlinked " + hidden_library).mostly(kNamed, 0.9));
  must("cat " + hidden_library + " >> app");
  EXPECT_TRUE(wrapped("./app unlinked " + hidden_library).mostly(kNamed, 0.9));
}

TEST_F(DisplacedCode, DeletedLibraryWithNoOriginalIsWalkedAndNeverNamedFromALookalike) {
  const std::string id = "-Wl,--build-id=0x1234abcd";
  build_both(id);
  hide_library();
  must("gcc -O1 -shared -fPIC -DLIBRARY -Dhidden=impostor $W/displaced.c -o library.so " + id);
  const std::string command = "./app unlinked " + hidden_library;
  // The library's constructors and destructors have other callers.
  EXPECT_TRUE(wrapped(command)
                  .without(";_*(dlopen|dlclose|exit)[^;]*;")
                  .mostly(kToMain + R"(run;entry;unpacked-[^;]*\+0x[0-9a-f]+;)", 0.9));
  EXPECT_THAT(messages, ContainsRegex("only the exported functions of [^\n]*unpacked-[^\n]*deleted"));
  EXPECT_TRUE(record("--debug-dir deep -- " + command, ordinary_prof()).mostly(kNamed, 0.9));
}

TEST_F(DisplacedCode, MappedFromAnArchiveOrFromTheProgram) {
  write("pack.py", R"(import zipfile
with zipfile.ZipFile("app.apk", "w") as archive:
    archive.writestr("padding", bytes(65536 - 2 * 30 - len("padding") - len("lib/library.so")))
    archive.write("library.so", "lib/library.so")
)");
  must("python3 pack.py; truncate -s %65536 app; cat library.so >> app; rm library.so");
  expect_named("./app member app");
  expect_named("./app member app.apk");
  record("-o out.pb.gz -- ./app member app.apk");
  EXPECT_THAT(must("gzip -dc out.pb.gz").out, HasSubstr("/app.apk!/lib/library.so"));
}

TEST_F(DisplacedCode, TextThatWasMovedWholeBeforeTheAttach) {
  for (const std::string flags : {"-no-pie -Wl,-z,max-page-size=0x200000", "-Wl,-z,noseparate-code", "-fuse-ld=lld"}) {
    build("displaced.c", flags);
    EXPECT_TRUE(attached("./app huge library.so").mostly(kNamed)) << flags;
  }
}

}  // namespace
}  // namespace prof::test
