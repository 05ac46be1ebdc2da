// Scripted switches in, waits out.
#include "core/source/waits/wait_source.h"

#include <gmock/gmock.h>

namespace prof::test {
namespace {

using testing::ElementsAre;

constexpr int32_t kPid = 5'000'000;  // Above any real one, so /proc has no stack to add.

class Waits : public testing::Test, EventSource, EventSource::Sink {
 protected:
  /// Its milliseconds, and whether it is at the stack of the latest sample.
  using Wait = std::pair<int64_t, bool>;

  void add(decltype(Event::what) what) { script_.push_back({time, std::move(what)}); }
  void run(int milliseconds) {
    for (int sample = 0; sample < milliseconds; ++sample, time += kMillisecond)
      add(SampleEvent{kPid, kPid, kMillisecond});
  }
  void leave(bool has_stack, bool is_preempted = false) {
    if (has_stack) add(SampleEvent{kPid, kPid, 0, 0});
    add(SwitchEvent{kPid, kPid, true, is_preempted});
  }
  void wait_for(int milliseconds, bool has_stack, bool is_preempted = false) {
    leave(has_stack, is_preempted);
    time += milliseconds * kMillisecond;
    add(SwitchEvent{kPid, kPid});
  }

  std::vector<Wait> until_exit() {
    add(ExitEvent{kPid, kPid});
    WaitSource(*this, kMillisecond, {}, nullptr, nullptr, true).drain(*this);
    std::vector<Wait> lengths;
    lengths.reserve(waits.size());
    for (const WaitEvent& wait : waits) lengths.emplace_back(wait.weight / kMillisecond, wait.has_stack);
    return lengths;
  }

  Nanoseconds time = kSecond;
  std::vector<WaitEvent> waits;

 private:
  void wait(Nanoseconds /*timeout*/) override {}
  void wake() override {}
  void finish(EventSource::Sink& /*sink*/) override {}
  void drain(EventSource::Sink& sink) override {
    for (Event& event : std::exchange(script_, {})) sink.take(std::move(event));
  }
  void take(Event&& event) override {
    if (const auto* wait = std::get_if<WaitEvent>(&event.what)) waits.push_back(*wait);
  }

  std::vector<Event> script_;
};

TEST_F(Waits, WaitWithAStackStandsForEarlierOnesOfItsLength) {
  for (const bool has_stack : {false, false, true}) wait_for(10, has_stack);
  EXPECT_THAT(until_exit(), ElementsAre(Wait{30, true}));
  EXPECT_EQ(waits[0].count, 30);
}

TEST_F(Waits, ShortOnesAreNeverChargedToALongOne) {
  for (int round = 0; round < 20; ++round) wait_for(1, false);
  wait_for(100, true);
  EXPECT_THAT(until_exit(), ElementsAre(Wait{100, true}, Wait{20, false}));
  EXPECT_NE(waits[0].kind, waits[1].kind);
}

TEST_F(Waits, PreemptedThreadIsRunnableWhereItWasWorking) {
  run(2);
  wait_for(5, false, true);
  wait_for(7, true);
  EXPECT_THAT(until_exit(), ElementsAre(Wait{7, true}, Wait{5, false}));
  EXPECT_FALSE(waits[0].is_runnable);
  EXPECT_TRUE(waits[1].is_runnable);
  EXPECT_EQ(waits[1].kind, WaitEvent::kPreempted);
}

TEST_F(Waits, WakeUpEndsTheSleepAndStartsTheWaitForACpu) {
  using Ending = WaitEvent::Ending;
  add(ForkEvent{kPid, kPid + 1, kPid, kPid});
  for (const auto& [waker, context] :
       {std::pair(kPid + 1, WakeEvent::Context::kThread), std::pair(kPid + 1, WakeEvent::Context::kInterrupt),
        std::pair(1, WakeEvent::Context::kThread)}) {
    leave(true);
    time += 7 * kMillisecond;
    add(WakeEvent{kPid, {kPid, waker}, context});
    time += 2 * kMillisecond;
    add(SwitchEvent{kPid, kPid});
  }
  wait_for(5, true);
  until_exit();
  std::vector<std::tuple<int64_t, bool, Ending>> seen;
  seen.reserve(waits.size());
  for (const WaitEvent& wait : waits) seen.emplace_back(wait.weight / kMillisecond, wait.is_runnable, wait.ending);
  EXPECT_EQ(seen, (decltype(seen){{7, false, Ending::kWake},
                                  {2, true, Ending::kWake},
                                  {7, false, Ending::kOutside},
                                  {2, true, Ending::kOutside},
                                  {7, false, Ending::kOutside},
                                  {2, true, Ending::kOutside},
                                  {5, false, Ending::kOutside}}));
}

TEST(RunDelay, WhatIsNotKnownToLieElsewhereIsSharedAmongTheSleeps) {
  RunDelay delay(1000);
  delay.note_runnable(500);
  delay.note_sleep(600);
  delay.note_sleep(200);
  EXPECT_EQ(delay.part_of(200, 1900), 100);
  delay.note_sleep(200);
  EXPECT_EQ(delay.part_of(200, 1900), 0);
}

TEST_F(Waits, ExitEndsAWait) {
  leave(true);
  time += 40 * kMillisecond;
  EXPECT_THAT(until_exit(), ElementsAre(Wait{40, true}));
}

TEST_F(Waits, WhileSwitchesAreLostAllThatIsNoSampleIsAWaitOfUnknownKind) {
  add(ForkEvent{kPid, kPid, 1, 1});
  add(LossEvent{.until = time + 50 * kMillisecond});
  run(10);
  time += 41 * kMillisecond;
  EXPECT_THAT(until_exit(), ElementsAre(Wait{40, false}));
  EXPECT_TRUE(waits[0].is_lost);
}

}  // namespace
}  // namespace prof::test
