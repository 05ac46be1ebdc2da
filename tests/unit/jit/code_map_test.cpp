#include "jit/code_map.h"

#include <gmock/gmock.h>

#include <random>

namespace prof {
namespace {

constexpr uint64_t kSpace = 400;

std::vector<std::string> names_at(const CodeMap& map, const std::vector<Nanoseconds>& times) {
  std::vector<ProcessAddress> addresses(kSpace);
  for (uint64_t address = 0; address < kSpace; ++address) addresses[address] = {address};
  std::vector<std::string> names;
  for (const CodeTimeline& timeline : map.timelines(addresses)) {
    for (const Nanoseconds time : times) {
      const Code* code = code_at(timeline, time);
      names.emplace_back(code == nullptr ? "-" : code->name);
      if (code != nullptr && code->lines != nullptr) names.back() += code->lines->front().file;
    }
  }
  return names;
}

TEST(CodeMap, UnlistedCodeIsAStubOnlyWhileTheJitdumpKeepsUp) {
  CodeMap map;
  map.add_stubs({{0}, {100}});
  map.add({{{0}, {10}}, 0, "f", nullptr, Code::Source::kMap});
  EXPECT_EQ(names_at(map, {5})[50], "-");
  map.add({{{0}, {10}}, 0, "f", nullptr, Code::Source::kDump});
  const std::vector<std::string> names = names_at(map, {5});
  EXPECT_THAT((std::array{names[9], names[50], names[100]}), testing::ElementsAre("f", "stub <unlisted>", "-"));
  map.add({{{20}, {30}}, 1, "g", nullptr, Code::Source::kMap});
  EXPECT_EQ(names_at(map, {5})[50], "-");
}

TEST(CodeMap, CompactionDropsWhatCannotRun) {
  CodeMap map;
  for (uint64_t start = 0; start < 40; start += 10) map.add({{{start}, {start + 10}}, 0, "f"});
  map.compact(std::array{Nanoseconds{1}}, [](const Code& code) { return code.range.start.value >= 20; });
  EXPECT_EQ(map.all().size(), 2U);
  EXPECT_EQ(map.all().back().range.start.value, 10U);
}

TEST(CodeMap, CompactionKeepsTheAnswersForItsMomentsAndAfter) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    CodeMap map;
    for (int index = 0; index < 3000; ++index) {
      const ProcessAddress start{random() % kSpace};
      Code code{{start, start + random() % 30}, static_cast<Nanoseconds>(random() % 1000)};
      code.source = random() % 3 == 0 ? Code::Source::kMap : Code::Source::kDump;
      code.name = random() % 10 == 0 ? "" : map.keep("f" + std::to_string(index));
      if (index % 2 == 0) code.lines = map.keep(std::vector{CodeLine{0, 1, map.keep_file(std::to_string(index % 7))}});
      map.add(code);
    }
    const std::vector<Nanoseconds> times{300, 600, 950, 970, 2000};
    const std::vector<std::string> before = names_at(map, times);
    ASSERT_TRUE(map.is_worth_compacting());
    map.compact(std::span(times).first(3));
    EXPECT_EQ(names_at(map, times), before) << seed;
    EXPECT_LT(map.all().size(), 1000U) << seed;
    EXPECT_FALSE(map.is_worth_compacting());
  }
}

}  // namespace
}  // namespace prof
