#include "core/record/recorder.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <random>

#include "core/record/books/recording.h"

namespace prof::test {
namespace {

TEST(EventQueue, UnderPressureDropsStacksThenSamplesButNeverWeightOrMappings) {
  EventQueue queue({.keep_stacks = 10'000, .keep_samples = 15'000});
  const std::vector<uint8_t> stack(1000, 7);
  for (int i = 0; i < 300; ++i) {
    queue.add({i, SampleEvent{.weight = 5, .user = Snapshot{.registers = Bytes(stack).first(8), .stack = stack}}});
    if (i % 100 == 0) queue.add({i, MapEvent{}});
  }
  EventBatch batch;
  queue.publish();
  ASSERT_TRUE(queue.pop(batch));
  std::map<std::string, int64_t> seen;
  for (const Event& event : batch.events) {
    if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
      const Snapshot& snapshot = *snapshot_of(event);
      ++seen[snapshot.is_dropped ? "bare" : "whole"];
      seen["weight"] += sample->weight;
      EXPECT_EQ(snapshot.registers.size(), 8U);
      EXPECT_TRUE(snapshot.is_dropped || std::ranges::equal(snapshot.stack, stack));
    }
    if (const auto* loss = std::get_if<LossEvent>(&event.what)) seen["weight"] += loss->weight;
    if (std::holds_alternative<MapEvent>(event.what)) ++seen["mappings"];
  }
  EXPECT_GT(seen["whole"], 5);
  EXPECT_GT(seen["bare"], 5);
  EXPECT_LT(batch.bytes, 17'000U);
  EXPECT_EQ(seen["weight"], 1500);
  EXPECT_EQ(seen["mappings"], 3);
  queue.close();
  EXPECT_FALSE(queue.pop(batch));
}

TEST(Recording, EqualStacksShareANodeAndEveryStackReadsBack) {
  std::mt19937 random(4);
  Recording recording;
  std::map<std::vector<uint64_t>, uint32_t> nodes;
  for (int round = 0; round < 2000; ++round) {
    std::vector<uint64_t> addresses(random() % 6);
    std::vector<RawFrame> stack;
    stack.reserve(addresses.size());
    for (uint64_t& address : addresses) stack.push_back({address = random() % 3});
    const uint32_t leaf = recording.add_stack(stack);
    ASSERT_EQ(nodes.try_emplace(addresses, leaf).first->second, leaf);
    ASSERT_EQ(recording.frames_of(leaf), stack);
  }
  EXPECT_EQ(std::move(recording).into_cut().frames.size(), 3U);
}

TEST(EventQueue, KeepsACopyOfEveryKindOfSpan) {
  std::vector<uint8_t> bytes(16, 7);
  const Snapshot snapshot{.registers = bytes, .stack = bytes, .chain = bytes};
  EventQueue queue({});
  queue.add({0, SampleEvent{.kernel_frames = bytes, .user = snapshot}});
  queue.add({0, SampleEvent{.user = KernelChain{bytes}}});
  queue.add({0, SampleEvent{.user = ForeignWalk{bytes}}});
  queue.add({0, AllocationEvent{.snapshot = snapshot}});
  std::ranges::fill(bytes, 0);
  queue.close();
  EventBatch batch;
  ASSERT_TRUE(queue.pop(batch));
  const auto sample = [&](size_t index) { return std::get<SampleEvent>(batch.events[index].what); };
  std::vector<Bytes> parts{sample(0).kernel_frames, std::get<KernelChain>(sample(1).user).addresses,
                           std::get<ForeignWalk>(sample(2).user).addresses};
  for (const Snapshot* kept : {snapshot_of(batch.events[0]), snapshot_of(batch.events[3])})
    parts.insert(parts.end(), {kept->registers, kept->stack, kept->chain});
  for (const Bytes part : parts) EXPECT_EQ(std::ranges::count(part, 7), 16);
}

TEST(Pacing, BatchesGrowWhileNothingNeedsTheProcess) {
  Pacing pacing(kMillisecond, kSecond);
  const auto batches_in_a_second = [&](Nanoseconds start) {
    int count = 0;
    for (Nanoseconds time = start; time < start + kSecond; time += 10 * kMillisecond)
      count += pacing.hands_over(time, 100) ? 1 : 0;
    return count;
  };
  EXPECT_GT(batches_in_a_second(kSecond), 12);
  EXPECT_EQ(batches_in_a_second(10 * kSecond), 4);
  pacing.note_generated_code(11 * kSecond);
  EXPECT_GT(batches_in_a_second(11 * kSecond), 12);
}

TEST(Pacing, WhatCannotWaitIsHandedOverAtOnce) {
  Pacing pacing(kMillisecond, 0);
  ASSERT_TRUE(pacing.hands_over(10 * kSecond, 100));
  pacing.note({10 * kSecond, ExitEvent{}});
  EXPECT_FALSE(pacing.hands_over(10 * kSecond + 1, 100));
  pacing.note({10 * kSecond, LossEvent{}});
  EXPECT_TRUE(pacing.hands_over(10 * kSecond + 2, 100));
  EXPECT_FALSE(pacing.hands_over(10 * kSecond + 3, 100));
  EXPECT_TRUE(pacing.hands_over(10 * kSecond + 4, 2 << 20));
}

TEST(Pacing, KeepsInStepOnlyDuringARunOfCutWalks) {
  Pacing pacing(kMillisecond, kSecond);
  pacing.note_cut_walk(kSecond, 100, true);
  EXPECT_EQ(pacing.time_to_next_look(kSecond), 20 * kMillisecond);
  pacing.note_cut_walk(kSecond, 101, true);
  std::vector<Nanoseconds> waits(1000);
  std::ranges::generate(waits, [&] { return pacing.time_to_next_look(kSecond + 300 * kMicrosecond); });
  std::ranges::sort(waits);
  EXPECT_NEAR(waits.front(), 700 * kMicrosecond, 50 * kMicrosecond);
  EXPECT_EQ(waits[waits.size() / 2], waits.front());
  // Some fall anywhere between two samples.
  EXPECT_NEAR(waits[waits.size() * 9 / 10] - waits.front(), 500 * kMicrosecond, 250 * kMicrosecond);
  EXPECT_NEAR(waits.back() - waits.front(), kMillisecond, 50 * kMicrosecond);
  EXPECT_EQ(pacing.time_to_next_look(2 * kSecond), 40 * kMillisecond);
}

/// Each drain yields one sample.
class Threads : public testing::Test, EventSource {
 protected:
  void start() {
    recorder.emplace(
        static_cast<EventSource&>(*this), pacing_,
        Recorder::Stages{[&](CutRequest& request) { request.totals[1] = yielded_; }, [] { return std::nullopt; },
                         [&](std::span<const Event> events) {
                           if (taken_ >= breaks_taking_at) throw std::runtime_error("taking");
                           taken_ += std::ssize(events);
                         },
                         [&](const CutRequest& request) {
                           cuts.push_back({request.totals.at(1), taken_});
                         },
                         [&](const std::exception_ptr& failure) { stopped_.set_value(failure); },
                         [&](const std::exception_ptr& failure) { has_ended_well = !failure; }});
  }
  void stop() {
    recorder->stop(CutRequest{});
    recorder.reset();
  }
  void expect_stop_for(const char* cause) {
    const std::exception_ptr failure = stopped_.get_future().get();
    ASSERT_TRUE(failure);
    EXPECT_THAT([&] { std::rethrow_exception(failure); }, testing::ThrowsMessage<std::runtime_error>(cause));
    EXPECT_TRUE(recorder->is_stopping());
  }
  void TearDown() override { recorder.reset(); }

  int64_t breaks_reading_at = INT64_MAX;
  int64_t breaks_taking_at = INT64_MAX;
  std::vector<std::array<int64_t, 2>> cuts;  ///< The source's count at each, and what had been taken by then.
  bool has_ended_well = false;
  std::optional<Recorder> recorder;

 private:
  void wait(Nanoseconds /*timeout*/) override { usleep(100); }
  void wake() override {}
  void drain(Sink& sink) override {
    if (yielded_ == breaks_reading_at) throw std::runtime_error("reading");
    sink.take({++yielded_, SampleEvent{}});
  }
  void finish(Sink& sink) override { sink.take({++yielded_, SampleEvent{}}); }

  Pacing pacing_{kMillisecond, now()};
  int64_t yielded_ = 0;
  int64_t taken_ = 0;
  std::promise<std::exception_ptr> stopped_;
};

TEST_F(Threads, CutComesRightAfterTheDrainThatFollowsItsCount) {
  start();
  for (int round = 0; round < 50; ++round, usleep(300)) recorder->request({Occasion::kPeriod});
  stop();
  ASSERT_EQ(cuts.size(), 51U);
  for (const auto& [counted, taken] : std::span(cuts).first(50)) EXPECT_EQ(taken, counted + 1);
  EXPECT_EQ(cuts.back()[0], cuts.back()[1]);
  EXPECT_TRUE(has_ended_well);
}

TEST_F(Threads, FailureOfTheReaderIsNoticedAndWhatWasReadIsCut) {
  breaks_reading_at = 10;
  start();
  expect_stop_for("reading");
  stop();
  EXPECT_EQ(cuts, (decltype(cuts){{10, 10}}));
}

TEST_F(Threads, FailureOfTheUnwinderIsNoticedAndWhatWasTakenIsCut) {
  breaks_taking_at = 10;
  start();
  expect_stop_for("taking");
  stop();
  ASSERT_EQ(cuts.size(), 1U);
  EXPECT_GE(cuts[0][1], 10);
}

TEST_F(Threads, RecorderThatIsNotStoppedMakesNoCut) {
  start();
  recorder.reset();
  EXPECT_TRUE(cuts.empty());
}

}  // namespace
}  // namespace prof::test
