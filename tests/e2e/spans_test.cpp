// Spans, and the flight recorder.
#include <fmt/format.h>

#include <csignal>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Spans : public RecordingTest {
 protected:
  Spans() { build("spike.c"); }

  void expect_spike(const std::string& options) const {
    const Stacks slow(must("prof report -o - --during slow " + options).out);
    EXPECT_TRUE(slow.mostly(";tidy;compact;", 0.9)) << options;
    const Stacks fast(must("prof report -o - --during fast " + options).out);
    EXPECT_TRUE(fast.mostly(";serve;handle;", 0.8)) << options;
  }
};

TEST_F(Spans, ThatTheTargetMapsAreStored) {
  for (const char* mode : {"", "readable"}) {
    record(fmt::format("--checkpoint 100ms -o out.pb.gz -- ./app {}", mode));
    must("rm marker-*; prof report out.pb.gz --from 50ms -o later.pb.gz");
    expect_spike("out.pb.gz");
    expect_spike("later.pb.gz");
  }
}

TEST_F(Spans, OfPeriodsFindTheirPlaceInAMerge) {
  must("prof record --every 100ms -o 'p-%n.pb.gz' -- ./app");
  expect_spike("$(ls -r p-*)");
}

TEST_F(Spans, FromAFileReadAlikeHoweverItIsSaved) {
  record("-o out.pb.gz -- ./app");
  must(
      R"(sed 's/GET/PUT/' marker-* > clean; (printf '\357\273\277# spans\r\n\r\n'; sort -r clean | sed 's/ /\t /; s/$/ \r/') > untidy
    iconv -t UTF-16 clean > wide; prof report out.pb.gz --markers untidy -o stored.pb.gz)");
  const auto slow = [&](const std::string& input) {
    return must("prof report -o - --during '^PUT /slow$' " + input).out;
  };
  EXPECT_THAT(slow("out.pb.gz --markers clean"), HasSubstr("compact"));
  for (const char* input : {"out.pb.gz --markers untidy", "out.pb.gz --markers wide", "stored.pb.gz"})
    EXPECT_EQ(slow(input), slow("out.pb.gz --markers clean")) << input;
}

TEST_F(Spans, ThatMakeNoSenseAreNamed) {
  record("-o out.pb.gz -- true");
  write("bad", "1 2 fine\n\n9 3 backwards\n");
  write("seconds", "1.5 2.5 elsewhere\n");
  expect_refusal("prof report out.pb.gz --markers bad", 1, "bad: line 3 .*backwards.* START END NAME");
  expect_refusal("prof report out.pb.gz --during x", 1, "no spans");
  expect_refusal("prof report out.folded --markers seconds", 1, "monotonic");
  EXPECT_THAT(must("prof report out.pb.gz --markers seconds").err, HasSubstr("no span of --markers lies in"));
  write(
      "maps.py",
      "import mmap, os, time\nf = open(f'marker-{os.getpid()}.txt', 'w+')\nprint('1 2 a\\nhello', file=f, flush=True)\n"
      "m = mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)\n");
  record("-- python3 maps.py");
  EXPECT_THAT(messages, ContainsRegex("marker-[0-9]+.txt: line 2 .*hello"));
}

using FlightRecorder = RecordingTest;

TEST_F(FlightRecorder, KeepsTheLatestTimeAtASignalAndAtACrash) {
  build("shares.c");
  must("cp app first; cp app second");
  write("script", R"(timeout 1.4 ./first 600; kill -USR1 $PPID; timeout 1.2 ./second 600; kill -SEGV $$)");
  EXPECT_EQ(run("prof record --last 700ms --stats stats.json -o out.pb.gz -- sh script").status, 128 + SIGSEGV);
  EXPECT_NEAR(statistic("elapsed_seconds"), 0.7, 0.001);
  EXPECT_EQ(statistic("exit_status"), 128 + SIGSEGV);
  const Stacks snapshot(must("prof report out.1.pb.gz -o -").out);
  const Stacks end(must("prof report out.pb.gz -o -").out);
  EXPECT_TRUE(snapshot.often("^first;", 0.8));
  EXPECT_TRUE(end.never("^first;"));
  EXPECT_LT(end.total(), 750);
  expect_refusal("prof record --last 1s --every 1s -- true", 125, "give one");
}

}  // namespace
}  // namespace prof::test
