// prof as people get it: from a package or a clone, with its completions.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

class Shipping : public RecordingTest {
 protected:
  void expect_both_profiles(const std::string& prefix) {
    const std::string prof = path(prefix + "/bin/prof");
    EXPECT_THAT(must(prof + " --version").out, testing::MatchesRegex("prof [0-9]+\\.[0-9]+\\.[0-9]+\n"));
    build("shares.c");
    expect_shares(record("-- ./app", prof));
    write("leak.c",
          "#include <stdlib.h>\nvoid* leak(void) { return malloc(77777); }\nint main(void) { return !leak(); }");
    const Stacks heap(
        must("gcc leak.c -o leak; " + prof + " heap --interval 1 --value inuse_space -o - -- ./leak").out);
    EXPECT_EQ(heap.count(kToMain + "leak;$"), 77777) << heap.heaviest();
    // The shim is the installed one.
    EXPECT_THAT(must(prof + " heap -o /dev/null -- printenv LD_PRELOAD").out, testing::StartsWith(path(prefix)));
  }

  void expect_files(const std::string& prefix, std::initializer_list<std::string> names) const {
    for (const std::string& name : names) EXPECT_TRUE(has(fmt::format("{}/share/{}", prefix, name))) << name;
    EXPECT_TRUE(has(prefix + "/share/bash-completion/completions/prof"));
    EXPECT_TRUE(has(prefix + "/share/fish/vendor_completions.d/prof.fish"));
  }
};

TEST_F(Shipping, DebianPackageInstallsAndNamesEveryLibraryThatItNeeds) {
  if (!has_program("apt-get")) GTEST_SKIP() << "this is not Debian";
  must(fmt::format("cpack --config '{}/CPackConfig.cmake' -B . && rm -r _CPack_Packages", build_dir()));
  must("apt-get install --simulate --no-install-recommends ./*.deb");
  must("mkdir -p root/var/lib/dpkg; dpkg --root=root --log=/dev/null --force-not-root,bad-path --unpack *.deb");
  expect_both_profiles("root/usr");
  expect_files("root/usr", {"man/man1/prof-record.1.gz", "zsh/vendor-completions/_prof"});
  EXPECT_EQ(
      must(R"sh(for library in $(objdump -p root/usr/bin/prof | awk '/NEEDED/ { print $2 }'); do
      dpkg -S "*-linux-gnu/$library" | cut -d: -f1; done | sort -u)sh")
          .out,
      must("dpkg-deb -f *.deb Depends | tr , '\\n' | awk '{ sub(/-absl[0-9]+$/, \"\", $1); print $1 }' | sort -u").out);
}

TEST_F(Shipping, CloneBuildsAndInstalls) {
  if (run("git -C $SOURCE rev-parse HEAD").status != 0) GTEST_SKIP() << "the source is not in git";
  // It shares the compiler's cache with this build.
  must(
      "git clone -q file://$SOURCE clone && XDG_CACHE_HOME=$PROF_RUNTIMES/../.. clone/dev build && "
      "cmake --install clone/build --prefix local && rm -rf clone");
  expect_both_profiles("local");
}

using Building = RecordingTest;

TEST_F(Building, EveryLibraryThatIsMissingOrTooOldIsNamed) {
  must(
      R"(mkdir found; for name in $(pkg-config --list-all | cut -d' ' -f1 | grep -Ex 'libelf|liblzma|libzstd|zlib|libutf8proc'); do
      cp $(pkg-config --variable=pcfiledir $name)/$name.pc found; done
    printf 'Name: libdw\nDescription:\nVersion: 0.183\n' >found/libdw.pc)");
  const Outcome outcome = run("PKG_CONFIG_LIBDIR=$PWD/found cmake -S $SOURCE -B build");
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              HasSubstr("libdw is version 0.183, and prof needs 0.186 or later (Debian and Ubuntu: libdw-dev"));
  EXPECT_THAT(outcome.err,
              HasSubstr("libdeflate is missing (Debian and Ubuntu: libdeflate-dev, Fedora: libdeflate-devel"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("zstd")));
}

TEST_F(Building, WarningsAreNoErrorsForAUser) {
  must("cmake -S $SOURCE -B build");
  EXPECT_THAT(read("build/compile_commands.json"), testing::AllOf(HasSubstr("-Wall"), Not(HasSubstr("-Werror"))));
}

// The package managers are stand-ins, for which only cmake is installed.
TEST_F(Building, MissingPackagesAreAskedForByTheSystemsOwnNames) {
  must("mkdir fedora arch base; ln -st base $(command -v bash awk tr sort dirname grep)");
  write("base/sudo", "#!/bin/sh\nexec \"$@\"");
  write("fedora/rpm", "#!/bin/sh\ncase $* in *cmake) exit 0;; esac; exit 1");
  write("fedora/dnf", "#!/bin/sh\necho \"$@\"");
  write("arch/pacman", "#!/bin/sh\ncase $* in --deptest*) test $2 = cmake; exit;; esac; echo \"$@\"");
  const auto asked_of = [&](const std::string& system) {
    return must(fmt::format("PROF_INSTALL= PATH=$PWD/{}:$PWD/base $SOURCE/cli/packaging/need cmake g++ libdw-dev "
                            "libelf-dev libc6-dbg git",
                            system))
        .err;
  };
  EXPECT_THAT(asked_of("fedora"),
              testing::EndsWith("\ninstall -y -q elfutils-devel elfutils-libelf-devel gcc-c++ git\n"));
  EXPECT_THAT(asked_of("arch"), testing::EndsWith("--noconfirm gcc git libelf\n"));
}

using Completion = RecordingTest;

TEST_F(Completion, Bash) {
  write(
      "script",
      R"sh(. $SOURCE/cli/packaging/prof.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _prof; echo "${COMPREPLY[@]}")sh");
  EXPECT_EQ(must("bash script prof re").out, "record report\n");
  EXPECT_EQ(must("bash script prof record --fr").out, "--frequency\n");
  EXPECT_EQ(must("bash script prof heap --int").out, "--interval\n");
  EXPECT_THAT(must("bash script prof record -- printen").out, HasSubstr("printenv"));
}

TEST_F(Completion, Fish) {
  write("script", "source $SOURCE/cli/packaging/prof.fish; complete -C $argv[1] | cut -f1");
  EXPECT_EQ(must("HOME=$PWD fish script 'prof re'").out, "record\nreport\n");
  EXPECT_EQ(must("HOME=$PWD fish script 'prof record --fre'").out, "--frequency\n");
  EXPECT_THAT(must("HOME=$PWD fish script 'prof record -- printen'").out, HasSubstr("printenv"));
}

// zsh completes only in a terminal. What it has completed is then echoed.
TEST_F(Completion, Zsh) {
  must("cp $SOURCE/cli/packaging/prof.zsh _prof");
  write(".zshrc", "fpath+=($PWD); autoload compinit; compinit -u -D; bindkey -e");
  EXPECT_EQ(
      must(R"sh({ printf '%s\t\001echo >>out \n' 'prof hea' 'prof record --fre' 'prof record -- printen'; echo exit; } |
      ZDOTDIR=$PWD TERM=vt100 timeout 60 script -qec 'zsh -i' /dev/null >/dev/null; cat out)sh")
          .out,
      "prof heap\nprof record --frequency\nprof record -- printenv\n");
}

}  // namespace
}  // namespace prof::test
