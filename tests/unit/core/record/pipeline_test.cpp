// Scripted events in, cuts out.
#include "core/record/pipeline.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Counts = std::map<std::string, int64_t>;

constexpr int32_t kPid = 5'000'000;  // Above any real one.

/// By "process;outermost;...;leaf", with each frame's address.
Counts counts_of(const Cut& cut) {
  Counts counts;
  for (const Sample& sample : cut.profile.samples) {
    std::string text;
    for (const uint32_t frame : cut.profile.locations_of(sample))
      text.insert(0, cut.frames[frame] == RawFrame::of_label(kWaitingLabel)
                         ? ";waiting"
                         : fmt::format(";{:x}", cut.frames[frame].address));
    if (sample.end != WalkEnd::kWhole) text.insert(0, fmt::format(";{}", name_of(sample.end)));
    if (sample.values[0] != 0) counts[cut.profile.threads[sample.thread].process_name + text] += sample.values[0];
  }
  return counts;
}

class Script : public testing::Test {
 protected:
  void start(Measurement measurement = Measurement::kEvent) {
    plan_.measurement = measurement;
    pipeline.emplace(plan_, modules_, switches_, warnings_);
    time = pipeline->progress().start;
    pipeline->add_root(kPid, false);
    play(NameEvent{kPid, kPid, "app", true});
    play(MapEvent{kPid, {{{0x10}, {0x100}}}});
  }

  void play(decltype(Event::what) what) { pipeline->take(std::array{Event{time, std::move(what)}}); }

  /// `count` samples at `leaf`, a millisecond apart.
  void run(uint64_t leaf, int count, int32_t pid = kPid) {
    const std::array<uint64_t, 2> addresses{leaf, 0x10};
    for (int sample = 0; sample < count; ++sample) {
      run_unseen(1);
      play(SampleEvent{
          pid, pid, kMillisecond, 1, false, {}, ForeignWalk{{reinterpret_cast<const uint8_t*>(addresses.data()), 16}}});
    }
  }
  void run_unseen(int milliseconds) {
    time += milliseconds * kMillisecond;
    spent_ += milliseconds * kMillisecond;
  }

  void read_count() { play(CountEvent{spent_}); }

  Cut cut(Occasion occasion) {
    return pipeline->cut({.occasion = occasion, .time = time, .totals = {{kPid, spent_}}, .period = kMillisecond});
  }

  Nanoseconds time = 0;

 private:
  Plan plan_;
  ModuleTable modules_;
  JitSwitches switches_{{.is_off = true}, {}};
  Warnings warnings_;
  Nanoseconds spent_ = 0;

 protected:
  std::optional<Pipeline> pipeline;
};

TEST_F(Script, SampleGoesToTheProgramThatWasRunningThen) {
  start();
  run(0x20, 2);
  play(ForkEvent{kPid + 1, kPid + 1, kPid, kPid});
  run(0x30, 3, kPid + 1);
  play(NameEvent{kPid + 1, kPid + 1, "tool", true});
  run(0x30, 4, kPid + 1);
  EXPECT_THAT(counts_of(cut(Occasion::kEnd)),
              ElementsAre(Pair("app;10;20", 2), Pair("app;10;30", 3), Pair("tool;bad-return-address;30", 4)));
}

TEST_F(Script, EachSampleIsInOnePeriodWithItsTime) {
  start();
  run(0x20, 5);
  const Cut first = cut(Occasion::kPeriod);
  run(0x30, 7);
  const Cut last = cut(Occasion::kEnd);
  EXPECT_THAT(counts_of(first), ElementsAre(Pair("app;10;20", 5)));
  EXPECT_THAT(counts_of(last), ElementsAre(Pair("app;10;30", 7)));
  EXPECT_EQ(last.profile.duration, 7 * kMillisecond);
  EXPECT_EQ(last.profile.facts.cpu_time, 7 * kMillisecond);
  ASSERT_EQ(last.profile.log->entries().size(), 7U);
  EXPECT_EQ(last.profile.log->entries()[2].time - last.start, 3 * kMillisecond);
}

TEST_F(Script, PartIsTakenWhileStacksAreNewAndLeavesGeneratedCodeBehind) {
  start();
  const auto run_in_kernel = [&](uint64_t first, uint64_t count) {
    for (uint64_t address = first; address < first + count; ++address) {
      run_unseen(1);
      play(SampleEvent{kPid, kPid, kMillisecond, 1, true, bytes_of(address)});
    }
  };
  run(0x20, 3);
  run_in_kernel(0x1000, 100);
  EXPECT_THAT(counts_of(cut(Occasion::kPart)), testing::IsEmpty());
  run_in_kernel(0x1000, 5000);
  const Cut part = cut(Occasion::kPart);
  EXPECT_THAT(counts_of(part), testing::AllOf(testing::SizeIs(5000), testing::Contains(Pair("app;1000", 2))));
  EXPECT_EQ(part.profile.log->entries().size(), 5100U);
  run(0x20, 1);
  EXPECT_THAT(counts_of(cut(Occasion::kIncrement)), ElementsAre(Pair("app;10;20", 4)));
  run_in_kernel(0x1000, 6000);
  EXPECT_THAT(counts_of(cut(Occasion::kPart)), testing::IsEmpty());
  const Cut last = cut(Occasion::kEnd);
  EXPECT_THAT(counts_of(last), testing::AllOf(testing::SizeIs(6001), testing::Contains(Pair("app;10;20", 4))));
  EXPECT_EQ(last.profile.log->entries().size(), 6004U);
  EXPECT_EQ(last.profile.facts.cpu_time, 11'104 * kMillisecond);
}

TEST_F(Script, PauseCountsNeitherAsSamplesNorAsTime) {
  start();
  run(0x20, 5);
  cut(Occasion::kPause);
  run(0x30, 500);
  run_unseen(4);
  cut(Occasion::kResume);
  run(0x20, 5);
  const Cut end = cut(Occasion::kEnd);
  EXPECT_THAT(counts_of(end), ElementsAre(Pair("app;10;20", 10)));
  EXPECT_EQ(end.profile.duration, 10 * kMillisecond);
  EXPECT_EQ(end.profile.facts.cpu_time, 10 * kMillisecond);
}

TEST_F(Script, TimeThatNoSampleCoversIsPlacedWhereTheCountRanAhead) {
  start();
  for (const int unseen : {0, 0, 30, 0, 10, 0}) {
    run(0x20, 100 - unseen);
    run_unseen(unseen);
    read_count();
  }
  const Cut end = cut(Occasion::kEnd);
  std::map<int64_t, int64_t> by_millisecond;
  for (const SampleLog::Entry& entry : end.profile.log->entries()) {
    if (entry.state == ThreadState::kUnknown) by_millisecond[(entry.time - end.start) / kMillisecond] += entry.count;
  }
  EXPECT_THAT(by_millisecond, ElementsAre(Pair(250, 30), Pair(450, 10)));
}

TEST_F(Script, BetweenReadingsThatAreFarApartItIsSpreadEvenly) {
  start();
  read_count();
  run(0x20, 900);
  run_unseen(100);
  const Cut end = cut(Occasion::kEnd);
  for (const SampleLog::Entry& entry : end.profile.log->entries()) EXPECT_LE(entry.count, 10U);
  EXPECT_EQ(counts_of(end)["app;unsampled"], 100);
}

TEST_F(Script, IncrementHasOnlyWhatIsNewAndTheFactsOfTheWhole) {
  start();
  run(0x20, 100);
  run_unseen(10);
  EXPECT_THAT(counts_of(cut(Occasion::kCheckpoint)), ElementsAre(Pair("app;10;20", 100), Pair("app;unsampled", 10)));
  run(0x30, 3);
  run_unseen(4);
  const Cut more = cut(Occasion::kIncrement);
  EXPECT_THAT(counts_of(more), ElementsAre(Pair("app;10;30", 3), Pair("app;unsampled", 4)));
  EXPECT_EQ(more.frames.size(), 2U);
  EXPECT_EQ(more.profile.facts.cpu_time, 117 * kMillisecond);
  EXPECT_THAT(counts_of(cut(Occasion::kIncrement)), testing::IsEmpty());
}

TEST_F(Script, IncrementAfterAPauseIsAWholeCheckpoint) {
  start();
  run_unseen(10);
  cut(Occasion::kCheckpoint);
  cut(Occasion::kPause);
  const Cut next = cut(Occasion::kIncrement);
  EXPECT_EQ(next.occasion, Occasion::kCheckpoint);
  EXPECT_THAT(counts_of(next), ElementsAre(Pair("app;unsampled", 10)));
}

TEST_F(Script, CheckpointLeavesNoTrace) {
  start();
  run(0x20, 10);
  run_unseen(5);
  cut(Occasion::kCheckpoint);
  run(0x20, 990);
  EXPECT_THAT(counts_of(cut(Occasion::kEnd)), ElementsAre(Pair("app;10;20", 1000)));
}

TEST_F(Script, SampleThatIsHeldForALaterWalkIsInEveryView) {
  start();
  const std::vector<uint64_t> registers(64, 0x20);
  const std::vector<uint8_t> stack(64);
  play(SampleEvent{
      .pid = kPid,
      .tid = kPid,
      .user = Snapshot{.registers = {reinterpret_cast<const uint8_t*>(registers.data()), 512}, .stack = stack}});
  for (const Occasion occasion : {Occasion::kRecent, Occasion::kCheckpoint, Occasion::kEnd})
    EXPECT_THAT(counts_of(cut(occasion)), ElementsAre(Pair("app;unknown-code;20", 1)));
}

TEST_F(Script, WaitKeepsItsStateAndTheStackOfAnEarlierPeriod) {
  start(Measurement::kWall);
  run(0x20, 1);
  cut(Occasion::kPeriod);
  play(WaitEvent{.pid = kPid, .tid = kPid, .count = 2, .weight = 2 * kMillisecond, .is_runnable = true});
  play(WaitEvent{.pid = kPid, .tid = kPid, .count = 3, .weight = 3 * kMillisecond, .has_stack = true, .kind = 9});
  play(WaitEvent{.pid = kPid, .tid = kPid, .count = 4, .weight = 4 * kMillisecond, .is_lost = true});
  const Cut end = cut(Occasion::kEnd);
  EXPECT_THAT(counts_of(end), ElementsAre(Pair("app;10;20;waiting", 5), Pair("app;lost;waiting", 4)));
  std::vector<ThreadState> states;
  for (const SampleLog::Entry& entry : end.profile.log->entries()) states.push_back(entry.state);
  EXPECT_THAT(states, ElementsAre(ThreadState::kRunnable, ThreadState::kBlocked, ThreadState::kOffCpu));
}

TEST_F(Script, OffCpuLeavesOutWhatRan) {
  start(Measurement::kOffCpu);
  run(0x20, 4);
  play(WaitEvent{.pid = kPid, .tid = kPid, .count = 2, .weight = 2 * kMillisecond});
  const Cut end = cut(Occasion::kEnd);
  EXPECT_THAT(counts_of(end), ElementsAre(Pair("app;10;20;waiting", 2)));
  EXPECT_EQ(end.profile.log->entries().size(), 1U);
}

TEST_F(Script, RuntimeWhoseMappingWasLostIsStillRecognised) {
  start();
  pipeline->add_root(getpid(), true);
  run(0x20, 1, getpid());
  ASSERT_EQ(cut(Occasion::kSave).generated.begin()->second.front().runtime, nullptr);

  const Sandbox sandbox;
  sandbox.write("node", "code");
  const Descriptor file = open_regular_file(sandbox.path("node"));
  void* const mapping = mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  play(LossEvent{.any_record = true});
  run(0x20, 1, getpid());
  munmap(mapping, 4096);
  EXPECT_EQ(cut(Occasion::kSave).generated.begin()->second.front().runtime, runtime_of_module("node"));
}

}  // namespace
}  // namespace prof::test
