// Hand-made cuts in, files out.
#include "core/deliver/delivery.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "core/profile/view/statistics.h"
#include "formats/input.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Its one frame has had these names, each for as many milliseconds as it has samples.
Cut cut_of(Occasion occasion, const std::vector<std::pair<std::string, int>>& names) {
  Cut cut{.occasion = occasion, .frames = {{.kind = RawFrame::Kind::kAnonymous}}};
  Profile& profile = cut.profile = {
      .value_types = {{"samples", "count"}, {"cpu", "nanoseconds"}}, .threads = {{1, 1, "app"}}, .log = SampleLog()};
  int64_t count = 0;
  for (const auto& [name, samples] : names) {
    cut.generated[0].push_back({count == 0 ? INT64_MIN : count * kMillisecond, nullptr, name});
    for (int sample = 0; sample < samples; ++sample) profile.log->add(count++ * kMillisecond, 0, 1, kMillisecond);
  }
  profile.samples = {{profile.stacks.child(StackTable::kEmpty, 0), {count, count * kMillisecond}}};
  return cut;
}

/// The tests' own thread stands in for the delivering one, unless they start that.
class Delivering : public testing::Test, public Sandbox {
 protected:
  void open(const std::string& name) {
    plan.output.paths.push_back(path(name));
    destinations.emplace(plan, [&](std::string_view error) { failures.emplace_back(error); });
    const auto note = [&](Occasion /*occasion*/, const Profile& /*profile*/, const Outputs::Outcome& outcome) {
      failures.insert(failures.end(), outcome.failures.begin(), outcome.failures.end());
    };
    delivery.emplace(*destinations, warnings, Audience{note, [](const std::string& /*activity*/) {}, [] {}}, [] {});
  }
  void deliver(Occasion occasion, const std::vector<std::pair<std::string, int>>& names) {
    delivery->take(cut_of(occasion, names));
    delivery->stand_in();
  }
  /// Returns whether all has gone well.
  bool close(const std::exception_ptr& failure = nullptr) {
    for (delivery->close(failure); !delivery->is_done(); usleep(1000)) delivery->stand_in();
    delivery->stop();
    return !destinations->has_failed();
  }
  Profile stored(const std::string& name) const { return read_profile(read(name)); }

  DeliveryPlan plan;
  Warnings warnings;
  std::vector<std::string> failures;
  std::optional<Destinations> destinations;
  std::optional<Delivery> delivery;
};

TEST_F(Delivering, SamplesAreNamedByTheCodeThatWasThereAtTheirTime) {
  open("out.folded");
  deliver(Occasion::kEnd, {{"first", 3}, {"second", 5}, {"first", 1}});
  EXPECT_EQ(read("out.folded"), "app;first 4\napp;second 5\n");
}

TEST_F(Delivering, SamplesThatWereJoinedAcrossAChangeOfCodeGetNeitherName) {
  open("out.folded");
  Cut cut = cut_of(Occasion::kEnd, {{"first", 6}, {"second", 6}});
  cut.profile.log.emplace().allow_step(4 * kMillisecond);
  for (const int64_t last : {3, 7, 11}) cut.profile.log->add(last * kMillisecond, 0, 4, 4 * kMillisecond);
  delivery->take(std::move(cut));
  delivery->stand_in();
  EXPECT_EQ(read("out.folded"), "app;[unknown mapping] 4\napp;first 4\napp;second 4\n");
}

TEST_F(Delivering, SignalDuringTheLastNamingGivesUpOnTheHook) {
  plan.after_write = {"/bin/sh", "-c", "sleep 600"};
  open("out.folded");
  delivery->note_end();
  delivery->interrupt(SIGTERM);
  deliver(Occasion::kEnd, {{"a", 1}});
  EXPECT_FALSE(close());
  EXPECT_THAT(failures, ElementsAre(HasSubstr("interrupted")));
}

TEST_F(Delivering, IncrementsAddToACheckpointAndTheEndReplacesIt) {
  open("out.pb.gz");
  deliver(Occasion::kCheckpoint, {{"a", 3}, {"b", 1}, {"c", 1}});
  ASSERT_TRUE(delivery->takes_increment());
  deliver(Occasion::kIncrement, {{"d", 4}});
  EXPECT_EQ(total_of(stored("out.pb.gz"), 0), 9);
  EXPECT_THAT(stored("out.pb.gz").facts.hints, ElementsAre(HasSubstr("checkpoint")));
  deliver(Occasion::kIncrement, {{"e", 4}, {"f", 1}});
  EXPECT_FALSE(delivery->takes_increment());
  deliver(Occasion::kEnd, {{"a", 20}});
  EXPECT_EQ(total_of(stored("out.pb.gz"), 0), 20);
  EXPECT_THAT(stored("out.pb.gz").facts.hints, testing::IsEmpty());
}

TEST_F(Delivering, PartsStayInEveryLaterFileAndCountInTheFigures) {
  plan.stats_path = path("stats.json");
  open("out.pb.gz");
  ASSERT_TRUE(destinations->takes_parts());
  deliver(Occasion::kCheckpoint, {{"a", 3}, {"gone", 1}});
  deliver(Occasion::kPart, {{"a", 5}, {"b", 2}});
  deliver(Occasion::kCheckpoint, {{"c", 1}});
  deliver(Occasion::kIncrement, {{"a", 1}, {"c", 1}});
  EXPECT_EQ(total_of(stored("out.pb.gz"), 0), 10);
  deliver(Occasion::kPart, {{"c", 2}, {"b", 5}});
  deliver(Occasion::kEnd, {{"a", 1}});
  const Profile whole = stored("out.pb.gz");
  const auto costs = [](const char* name, int64_t self) { return testing::FieldsAre(name, testing::_, self, self); };
  EXPECT_THAT(function_costs(whole, 0, true), ElementsAre(costs("b", 7), costs("a", 6), costs("c", 2)));
  EXPECT_EQ(whole.functions.size(), 3U);
  EXPECT_EQ(whole.log.value().entries().size(), 15U);
  EXPECT_THAT(read("stats.json"), testing::AllOf(HasSubstr("\"whole\": 15,"),
                                                 testing::ContainsRegex(R"("hottest": \[[^}]*"b",[^}]*"self": 7,)")));
}

TEST_F(Delivering, OtherFormatsTakeWholeCheckpoints) {
  open("out.folded");
  deliver(Occasion::kCheckpoint, {{"a", 3}});
  EXPECT_EQ(read("out.folded"), "app;a 3\n");
  EXPECT_FALSE(destinations->takes_parts());
  EXPECT_FALSE(delivery->takes_increment());
}

TEST_F(Delivering, FailedCheckpointIsToldButIsNoFailureOfTheRun) {
  must("mkdir out");
  open("out/p.pb.gz");
  must("rmdir out");
  deliver(Occasion::kCheckpoint, {{"a", 3}});
  EXPECT_THAT(failures, ElementsAre(HasSubstr("cannot write")));
  must("mkdir out");
  deliver(Occasion::kIncrement, {{"a", 4}});
  EXPECT_EQ(total_of(stored("out/p.pb.gz"), 0), 7);
  EXPECT_TRUE(close());
}

TEST_F(Delivering, MissingLastCutIsAFailureWithItsCause) {
  open("out.folded");
  EXPECT_FALSE(close(std::make_exception_ptr(std::bad_alloc())));
  EXPECT_THAT(failures, ElementsAre(HasSubstr("out of memory")));
}

TEST_F(Delivering, EachPeriodHasItsOwnWarningsAndThoseOfTheSetUp) {
  plan.timing.every = kSecond;
  open("%n.pb.gz");
  warnings.add("lasting");
  warnings.keep_for_good();
  for (int number = 0; number < 30; ++number) warnings.add(std::to_string(number));
  deliver(Occasion::kPeriod, {{"a", 1}});
  warnings.take_new();
  for (const char* text : {"3", "late"}) warnings.add(text);
  deliver(Occasion::kEnd, {{"a", 1}});
  EXPECT_THAT(stored("2.pb.gz").facts.warnings, ElementsAre("lasting", "3", "late"));
  EXPECT_THAT(warnings.take_new(), ElementsAre("late"));
}

TEST_F(Delivering, PeriodsAreShippedInOrderBeforeTheyAreRemoved) {
  plan = {.timing = {.every = kSecond}, .keep = 1, .after_write = {"/bin/sh", "-c", "cat $0 >> " + path("shipped")}};
  open("%n.folded");
  delivery->start();
  for (const int count : {1, 2, 3})
    delivery->take(cut_of(count < 3 ? Occasion::kPeriod : Occasion::kEnd, {{"a", count}}));
  EXPECT_TRUE(close());
  EXPECT_EQ(read("shipped"), "app;a 1\napp;a 2\napp;a 3\n");
  EXPECT_EQ(must("ls *.folded").out, "3.folded\n");
}

}  // namespace
}  // namespace prof::test
