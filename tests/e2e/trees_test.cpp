// Attaching to many processes at once, by descent and by name, and telling them apart.
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Trees : public RecordingTest {
 protected:
  /// One that no other process of the machine has.
  std::string unique_name() const { return fmt::format("w{}", getpid()); }
};

TEST_F(Trees, WorkersAreToldApartByTheirTitlesAndLikeOnesMerge) {
  build("leaking_server.c");
  const Job target = start("exec ./app workers");
  await("test -e ready");
  const Stacks stacks = record(fmt::format("-p {} --children --wall -d 0.5 -o out.pb.gz", target.pid()));
  EXPECT_TRUE(stacks.often("^app;.*;main;serve;", 0.6));
  EXPECT_THAT(must("prof report out.pb.gz --by process | grep -o 'shop: [a-z]* (' | sort").out,
              "shop: janitor (\nshop: worker (\nshop: worker (\n");
  EXPECT_EQ(must("prof report out.pb.gz --tree | grep -c 'shop: worker$'").out, "1\n");
  const auto total = [&](const std::string& filter) {
    return Stacks(must("prof report out.pb.gz -o - " + filter).out).total();
  };
  EXPECT_GT(total("--label 'process_title=shop: worker'"), total("--thread janitor") * 3 / 2);
  EXPECT_GT(total("--thread janitor"), 0);
  EXPECT_NE(run("zcat out.pb.gz | grep -a secret").status, 0);
  EXPECT_EQ(must(fmt::format("prof dump -p {} --children --json | grep -c '\"tid\"'", target.pid())).out, "4\n");
  record(fmt::format("-p {} --children --no-command-line -d 0.2 -o out.pb.gz", target.pid()));
  EXPECT_NE(run("zcat out.pb.gz | grep -a shop:").status, 0);
}

// Page faults are counted exactly, so a thread that is followed twice, or not at all, shows.
TEST_F(Trees, EachProcessIsFollowedOnceWhetherItWasThereIsForkedOrComesByName) {
  if (!is_perf_event_for_all() && geteuid() != 0) GTEST_SKIP() << "needs perf_event";
  build("awkward_time.c");
  must("cp $(command -v bash) " + unique_name());
  const std::string wait_for_go = "until test -e go; do sleep 0.05; done";
  const Job first =
      start(fmt::format("exec ./{} -c '(touch ready; {}; ./app faults; touch 1) & {}; ./app faults; touch 2; sleep 99'",
                        unique_name(), wait_for_go, wait_for_go));
  await("test -e ready");
  Job prof = start(fmt::format(
      "exec prof record --name '^{}$' --children -e page-faults --period 1 --every 200ms -o %n.pb.gz", unique_name()));
  await("test -e 1.pb.gz");
  const Job later =
      start(fmt::format("exec ./{} -c '{}; ./app faults; touch 3; sleep 99'", unique_name(), wait_for_go));
  await(fmt::format("prof report -q --pid {} -o - *.pb.gz | grep -q .", later.pid()));
  must("touch go");
  await("test -e 1 -a -e 2 -a -e 3");
  kill(prof.pid(), SIGINT);
  EXPECT_EQ(prof.wait().status, 0);
  EXPECT_EQ(Stacks(must("prof report *.pb.gz -o -").out).count(";faults;touch;"), 3 * 2000);
}

TEST_F(Trees, NameIsNeverProfsOwnAndTheRecordingEndsWithTheLastThatHasIt) {
  build("shares.c");
  must(fmt::format("cp $(command -v prof) {}-prof", unique_name()));
  expect_refusal(fmt::format("./{0}-prof record --name {0}", unique_name()), 1, "no process has a name");
  expect_refusal("prof record --children -- true", 125, "-p or --name");
  const Job target = start(fmt::format("cp app {0}; exec ./{0} 2", unique_name()));
  await(fmt::format("grep -q {} /proc/{}/comm", unique_name(), target.pid()));
  expect_shares(record("--name " + unique_name(), "./" + unique_name() + "-prof"));
}

}  // namespace
}  // namespace prof::test
