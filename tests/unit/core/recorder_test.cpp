#include <gtest/gtest.h>

#include <random>

#include "core/profile/recording.h"
#include "core/record/event_queue.h"

namespace prof::test {
namespace {

TEST(EventQueue, UnderPressureDropsStacksThenSamplesButNeverWeightOrMappings) {
  EventQueue queue({.keep_stacks = 10'000, .keep_samples = 15'000});
  const std::vector<uint8_t> stack(1000, 7);
  for (int i = 0; i < 300; ++i) {
    queue.take({i, SampleEvent{.weight = 5, .registers = Bytes(stack).first(8), .stack = stack}});
    if (i % 100 == 0) queue.take({i, MapEvent{}});
  }
  EventBatch batch;
  ASSERT_TRUE(queue.publish(true));
  ASSERT_TRUE(queue.pop(batch));
  std::map<std::string, int64_t> seen;
  for (const Event& event : batch.events) {
    if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
      ++seen[sample->stack_dropped ? "bare" : "whole"];
      seen["weight"] += sample->weight;
      EXPECT_EQ(sample->registers.size(), 8U);
      EXPECT_TRUE(sample->stack_dropped || std::ranges::equal(sample->stack, stack));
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
    std::vector<RawFrame> read_back;
    for (uint32_t node = leaf; node != Recording::kRoot; node = recording.nodes()[node].parent) {
      read_back.push_back(recording.frames()[recording.nodes()[node].frame]);
    }
    ASSERT_EQ(read_back, stack);
  }
  EXPECT_EQ(recording.frames().size(), 3U);
}

}  // namespace
}  // namespace prof::test
