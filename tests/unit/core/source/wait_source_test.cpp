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
    WaitSource(*this, kMillisecond, {}, nullptr).drain(*this);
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
