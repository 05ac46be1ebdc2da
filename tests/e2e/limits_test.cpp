// Under any `ulimit`, prof either works or names that limit, and the command runs with the user's own limits.
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Limits : public RecordingTest {
 protected:
  Limits() { build("shares.c"); }

  /// Returns whether the recording worked.
  bool works_or_blames(const std::string& limit, int amount, const std::string& prof = "prof") const {
    const Outcome outcome = run(fmt::format(
        "rm -f out.folded; set -o pipefail; (ulimit -c 0 {} {}; exec {} record -o out.folded -- ./app 0.05) 2>&1 | cat",
        limit, amount, prof));
    SCOPED_TRACE(fmt::format("ulimit {} {}: {}", limit, amount, outcome.out));
    EXPECT_THAT(
        outcome.out,
        Not(ContainsRegex("bad_alloc|temporarily unavailable|corrupt|has exited|kptr_restrict|has no symbols")));
    if (outcome.status == 0) {
      EXPECT_GT(Stacks(read("out.folded")).total(), outcome.out.find("ended early") == std::string::npos ? 10 : -1);
    } else if (outcome.out.starts_with("prof: ") && outcome.status != 127) {  // Or else the loader has refused.
      EXPECT_EQ(outcome.status, 125);
      EXPECT_THAT(outcome.out, ContainsRegex("ulimit -H?" + limit.substr(1)));
    } else {
      EXPECT_THAT(outcome.out, HasSubstr("error while loading shared libraries"));
    }
    return outcome.status == 0;
  }
};

TEST_F(Limits, SmallStackIsTheCommandsAlone) {
  expect_shares(record("-- sh -c 'ulimit -s > seen; exec ./app'", "ulimit -s 64; prof"));
  EXPECT_EQ(read("seen"), "64\n");
  must("ulimit -s 64; prof report out.folded -o out.html");
}

TEST_F(Limits, LargeStackIsNotTakenForEachThread) {
  EXPECT_GT(record("-- ./app 0.1", "ulimit -s 2000000 -v 3000000; prof").count(";main;"), 10);
}

TEST_F(Limits, FewDescriptors) {
  for (const int amount : {5, 6, 8, 10, 13, 15, 17, 19, 22}) works_or_blames("-n", amount, ordinary_prof());
  EXPECT_TRUE(works_or_blames("-n", 1024, ordinary_prof()));
}

TEST_F(Limits, LittleMemory) {
  for (const int megabytes : {30, 40, 50, 60, 70, 90}) works_or_blames("-v", megabytes << 10);
  EXPECT_FALSE(works_or_blames("-d", 6 << 10));
  for (const int megabytes : {12, 16, 24}) works_or_blames("-d", megabytes << 10);
  expect_refusal("seq 3000000 | sed 's/.*/f& 1/' > big; ulimit -d 100000; prof report big", 1,
                 "cannot read big: out of memory; raise `ulimit -d`");
}

TEST_F(Limits, SmallFiles) {
  EXPECT_FALSE(works_or_blames("-f", 0));
  const Outcome heap = run("set -o pipefail; (ulimit -f 20; exec prof heap -- ./app 0) 2>&1 | cat");
  EXPECT_EQ(heap.status, 125);
  EXPECT_THAT(heap.out, HasSubstr("ulimit -f"));
  EXPECT_EQ(run("ulimit -c 0 -f 20; prof record -o out.folded -- head -c 99999 /dev/zero > big").status, 128 + SIGXFSZ);
}

TEST_F(Limits, FewTasks) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be a user of its own";
  must("cp $(command -v prof) .");
  const std::string prof = fmt::format("setpriv --reuid={0} --regid={0} --clear-groups ./prof", 1'000'000 + getpid());
  for (const int amount : {1, 3, 4}) EXPECT_FALSE(works_or_blames("-u", amount, prof));
  EXPECT_TRUE(works_or_blames("-u", 5, prof));
}

// The limit is for each process, and a shell can have used nearly all of prof's before it becomes prof.
TEST_F(Limits, ProfileIsSavedBeforeProfsOwnCpuTimeEnds) {
  const std::string spend =
      "ulimit -t 2; until (($(cut -d' ' -f1 /proc/$$/schedstat) > 700000000)); do "
      "for ((i = 0; i < 2000; ++i)); do :; done; done; ";
  const Outcome outcome = run(spend +
                              "exec prof record -F 5000 -o out.folded -- sh -c "
                              "'until test -e out.folded; do ./app 0.01; done; exit 7'");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.err, HasSubstr("raise `ulimit -t`"));
  EXPECT_GT(Stacks(read("out.folded")).count(";main;"), 0);
}

}  // namespace
}  // namespace prof::test
