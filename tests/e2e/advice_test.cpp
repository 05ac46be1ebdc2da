// The evidence for advice is gathered from real runs, and following the advice works.
#include <fmt/format.h>
#include <sched.h>

#include "tests/e2e/heap_test.h"

namespace prof::test {
namespace {

using Advice = HeapTest;

TEST_F(Advice, IdleParentLeadsToItsBusyDescendants) {
  build("shares.c");
  const Job parent = start("(./app 60 & echo $! > worker; wait); true");
  await("test -s worker");
  record(fmt::format("-p {} -d 500ms", parent.pid()));
  const int worker = std::stoi(read("worker"));
  EXPECT_THAT(messages, ContainsRegex(fmt::format("no samples: a child used .* add --children, or `-p {}`", worker)));
  EXPECT_THAT(messages, Not(HasSubstr("waiting")));

  const Job alone = start("touch ready; exec sleep 60");
  await(fmt::format("grep -q 'sleep) S' /proc/{}/stat", alone.pid()));
  record(fmt::format("-p {} -d 300ms", alone.pid()));
  EXPECT_THAT(messages, HasSubstr("it was waiting"));
}

TEST_F(Advice, PreemptedLoopIsNotSaidToWait) {
  build("shares.c");
  const std::string pinned = fmt::format("taskset -c {} ", sched_getcpu());
  // The kernel may share the CPU out by session first, so the rival is in the same one.
  record("-- " + pinned + "nice -n 8 ./app 0.1", pinned + "./app 60 & prof");
  EXPECT_THAT(messages, HasSubstr("ready to run but had no CPU"));
  record("-p $! -d 1s", pinned + "./app 60 & " + pinned +
                            "chrt --idle 0 ./app 60 & until chrt -p $! | grep -q IDLE; do sleep 0.01; done; prof");
  EXPECT_THAT(messages, testing::AllOf(HasSubstr("ready to run but had no CPU"), Not(HasSubstr("waiting"))));
}

TEST_F(Advice, ChildThatIsBeingRecordedIsNotAskedFor) {
  build("shares.c");
  const Job parent = start("until test -e go; do sleep 0.05; done; ./app 60; true");
  must(fmt::format("prof record -p {} --every 1s -d 3s -o 'out-%n.pb.gz' --after-write 'touch go' 2> messages",
                   parent.pid()));
  const std::string last = must("prof report $(ls out-*.pb.gz | tail -n 1)").out;
  EXPECT_THAT(last, HasSubstr("heavy"));
  EXPECT_THAT(last + read("messages"), Not(HasSubstr("add `-p")));
}

TEST_F(Advice, TasksThatEndAreCounted) {
  record("-- sh -c 'for i in $(seq 50); do /bin/true; done'");
  EXPECT_THAT(read("stats.json"), HasSubstr("\"tasks_ended\": 52,"));
}

TEST_F(Advice, HeapProfileSaysWhichRuntimesHeapItLacks) {
  const std::string python = "python3 -c 'kept = [str(i) for i in range(300000)]'";
  profile_heap("-- " + python);
  EXPECT_THAT(messages, HasSubstr("set PYTHONMALLOC=malloc"));
  const int64_t seen_before = value("peak_space").total();
  write("script", "export PYTHONMALLOC=malloc; " + python);
  profile_heap("-- sh script");
  EXPECT_THAT(messages, Not(HasSubstr("PYTHONMALLOC")));
  EXPECT_GT(value("peak_space").total(), seen_before);
  profile_heap("--interval 16K -- sh -c 'node -e 0; true'");
  EXPECT_THAT(must("prof report out.pb.gz").out, HasSubstr("node keeps objects in a heap of its own"));
  must("CGO_ENABLED=0 GOCACHE=$PWD/go-cache go build -o app $W/go/shares.go");
  profile_heap("-- ./app");
  EXPECT_THAT(messages, testing::AllOf(HasSubstr("go keeps objects"), Not(HasSubstr("--interval"))));
}

TEST_F(Advice, DebugFileThatIsInstalledLaterIsUsedUnasked) {
  build("shares.c", "-g");
  must(
      "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app; mv app.debug "
      "later");
  EXPECT_TRUE(record("-o out.pb.gz -- ./app 0.3").never(";heavy;"));
  EXPECT_THAT(must("prof report out.pb.gz").out, HasSubstr("unnamed in app"));
  must("mv later app.debug");
  EXPECT_TRUE(Stacks(must("prof report out.pb.gz -o -").out).mostly(";work;(light|heavy);"));
}

}  // namespace
}  // namespace prof::test
