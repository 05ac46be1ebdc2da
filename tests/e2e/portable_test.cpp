// The executable that is copied to servers, and the shim in programs that were built long ago.
#include <fmt/format.h>

#include "tests/e2e/heap_test.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

const std::string kLeak =
    "#include <stdlib.h>\nvoid* leak(void) { return malloc(77777); }\nint main(void) { return !leak(); }";

class Portable : public HeapTest {
 protected:
  void SetUp() override {
    if (!is_debian()) GTEST_SKIP() << "the portable executable is made on Debian";
    must(fmt::format("mkdir -p root/bin root/dev root/proc; cp {} root/bin", program));
  }

  /// Runs `script` where there is only BusyBox, /proc, and what has been put in `root`.
  Outcome in_bare_root(const std::string& script) const {
    write("root/script", "set -e; busybox --install -s /bin\n" + script);
    return must(fmt::format(R"(cp {}/root/bin/busybox root/bin
        unshare -m{} sh -ec 'for name in dev proc; do mount --rbind /$name root/$name; done
          env -i PATH=/bin $(PATH=$PATH:/usr/sbin command -v chroot) root busybox sh script')",
                            libraries, geteuid() == 0 ? "" : "r"));
  }

  const std::string program = build_dir() + "/portable/prof";
  const std::string libraries = "$PROF_RUNTIMES/../roots/$(uname -m)-libraries";
};

TEST_F(Portable, NeedsNoLibraryAndIsSmall) {
  const std::string headers = must("readelf -ld " + program).out;
  EXPECT_THAT(headers, HasSubstr("LOAD"));
  EXPECT_THAT(headers, Not(ContainsRegex("NEEDED|INTERP")));
  EXPECT_LT(read("root/bin/prof").size(), 15'000'000);
}

TEST_F(Portable, RecordsAttachesAndReportsBesideBusyBoxAlone) {
  must("gcc -O2 -static-pie -g -gz $W/shares.c -o root/bin/app; echo 'a;b 3' | iconv -t UTF-16 >root/wide");
  const Outcome outcome = in_bare_root(R"(
    prof record -o wrapped.folded -o page.html -- app
    prof record --unwinder libunwind -F 999 -o stopped.folded -- app 0.5
    app 60 & trap "kill $!" EXIT
    prof record -p $! -d 1 -o attached.folded
    prof report wide -o -
    DEBUGINFOD_URLS=http://127.0.0.1:1 prof record --debuginfod -- busybox sh -c 'i=0; while test $((++i)) -lt 99999; do :; done'
  )");
  for (const std::string name : {"wrapped", "stopped", "attached"})
    EXPECT_TRUE(Stacks(read("root/" + name + ".folded")).mostly(";main;work;(light|heavy);spin;", 0.9)) << name;
  EXPECT_THAT(read("root/page.html"), HasSubstr("heavy"));
  EXPECT_EQ(outcome.out, "a;b 3\n");
  EXPECT_THAT(outcome.err, HasSubstr("needs the program debuginfod-find, which is missing"));
}

TEST_F(Portable, ProfilesTheHeapOnMuslAndOnGlibc217WithNowhereToPutTheShim) {
  if (run("test -d $PROF_RUNTIMES/old-glibc").status != 0) return skip_for_want_of("glibc 2.17");
  write("leak.c", kLeak);
  must(R"sh(old=$(echo $PROF_RUNTIMES/old-glibc/*/sysroot)
    gcc --sysroot=$old -B$old/usr/lib64 -L$old/usr/lib64 -L$old/lib64 leak.c -o root/bin/on-glibc
    musl-gcc leak.c -o root/bin/on-musl
    loader() { readelf -l root/bin/$1 | sed -n 's/.*interpreter: \(.*\)]/\1/p'; }
    install -D $(loader on-musl) root/$(loader on-musl)
    install -D $old/lib64/ld-2.17.so root/$(loader on-glibc)
    install -Dt root/lib64 $old/lib64/libc.so.6)sh");
  for (const std::string name : {"on-glibc", "on-musl"}) {
    const Outcome outcome = in_bare_root("prof heap -q --interval 1 --value inuse_space -o - -- " + name);
    EXPECT_EQ(Stacks(outcome.out).count(";main;leak;$"), 77777) << name << outcome.out;
    EXPECT_EQ(outcome.err, "") << name;
  }
}

TEST_F(Portable, FetchesDebugFilesWithTheMachinesOwnClient) {
  must(
      "gcc -O2 -g $W/shares.c -Wl,--build-id=0xab12cd34 -o app; install -D app served/buildid/ab12cd34/debuginfo; "
      "strip app");
  const std::string prof = "DEBUGINFOD_URLS=file://$PWD/served root/bin/prof";
  EXPECT_TRUE(record("--debuginfod -- ./app", prof).mostly(";main;work;(light|heavy);spin;"));
  must("rm -r served/* .cache");
  EXPECT_TRUE(record("--debuginfod -- ./app", prof).never("heavy"));
  EXPECT_THAT(messages, Not(HasSubstr("warning")));
}

TEST_F(Portable, TarballHasTheManualAndALicenceForEachLibrary) {
  must(fmt::format(
      "$SOURCE/cli/packaging/portable/pack $(uname -m) {} {} $PWD; tar -xf prof-*.tar.gz --strip-components=1",
      libraries, build_dir()));
  must("cmp bin/prof " + program);
  for (const std::string name : {"man/man1/prof-record.1", "zsh/site-functions/_prof", "doc/prof/licences/LGPL-3",
                                 "doc/prof/licences/elfutils.copyright"})
    EXPECT_TRUE(has("share/" + name)) << name;
  // Every library that the build asks for is in it, but for the one that it cannot load.
  EXPECT_EQ(must(R"(for package in $(grep -oE '[a-z0-9-]+-dev' $SOURCE/cli/packaging/libraries.cmake | sort -u); do
      grep -q "^${package/libelf/libdw} " $SOURCE/cli/packaging/portable/contents || echo $package; done)")
                .out,
            "libdebuginfod-dev\n");
}

using CarriedShim = HeapTest;

TEST_F(CarriedShim, IsPreferredToACopyThatAnotherUserHasPutBesideProf) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be two users";
  must(fmt::format("cp {0}/prof {0}/libprof_heap.so .", build_dir()));
  const std::string preloaded =
      as_ordinary_user() + "./prof heap -q -o /dev/null --format folded -- printenv LD_PRELOAD";
  EXPECT_EQ(must(preloaded).out, path("libprof_heap.so\n"));
  EXPECT_THAT(must("chown 1234 libprof_heap.so; " + preloaded).out, testing::StartsWith("/proc/"));
}

TEST_F(CarriedShim, ServesProgramsThatStartAfterProfHasEnded) {
  write("leak.c", kLeak);
  write("daemon", ": >ready; read go <later; ./leak; echo ended");
  // An ordinary user's, so that nothing is left under /var.
  must("gcc leak.c -o leak; mkfifo -m 666 ready later; cp $(command -v prof) .; " + as_ordinary_user() + "mkdir home");
  profile_heap("--interval 1 -- sh -c './leak; setsid -f timeout 60 sh daemon >said 2>&1; cat ready'",
               "XDG_CACHE_HOME=$PWD/home/cache " + as_ordinary_user() + "./prof");
  EXPECT_EQ(value("inuse_space").count(";main;leak;$"), 77777);
  must("echo >later");
  await("grep -q ended said");
  EXPECT_EQ(read("said"), "ended\n");
}

}  // namespace
}  // namespace prof::test
