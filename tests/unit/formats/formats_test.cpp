#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <span>

#include "core/base/error.h"
#include "core/profile/transform/filters.h"
#include "core/profile/view/display_text.h"
#include "core/profile/view/rows.h"
#include "formats/folded/folded.h"
#include "formats/input.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/pprof.h"
#include "formats/report/reports.h"
#include "tests/support/stacks.h"

namespace prof::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string folded(const Profile& profile, const View& view) {
  std::string text;
  write_folded(profile, view, [&](std::string_view piece) { text += piece; });
  return text;
}

/// Function i is at location i.
Profile profile_of(const std::vector<std::string>& names) {
  Profile profile{.value_types = {{"samples", "count"}, {"cpu", "nanoseconds"}}};
  profile.binaries = {{.path = "/bin/app"}, {.path = std::string(kKernelPath)}};
  profile.threads = {{1, 1, "app", "app"}, {1, 2, "app", "pool"}, {1, 3, "app", "pool"}};
  for (const std::string& name : names) {
    profile.locations.push_back(
        {0, profile.locations.size(), {{append(profile.functions, Function{name, name, "/src/app.c"}), 7}}});
  }
  return profile;
}

uint32_t stack(Profile& profile, const std::vector<uint32_t>& leaf_first, size_t seam = 0) {
  return profile.stacks.add(leaf_first, seam);
}

/// Each entry of the log, with the stack that it is of.
std::vector<std::string> timed_stacks(const Profile& profile) {
  std::vector<std::string> lines;
  for (const SampleLog::Entry& entry : profile.log.value().entries()) {
    lines.push_back(
        fmt::format("{} {} {} {}", entry.time, uint32_t{entry.count}, entry.weight, static_cast<int>(entry.state)));
    for (const uint32_t location : profile.locations_of(profile.samples[entry.row]))
      lines.back() += ' ' + profile.functions[profile.locations[location].lines.front().function].name;
  }
  return lines;
}

Profile random_profile(std::mt19937& random) {
  const auto below = [&](size_t limit) { return static_cast<uint32_t>(random() % limit); };
  Profile profile = profile_of({"a", "b;c", "λ 1", "<d>", "e"});
  profile.facts = {.command = {"app", "\"quoted\""}, .event = "cpu-clock", .exit_status = 3};
  for (Location& location : profile.locations) {
    location.binary = below(2);
    if (below(2) == 0) location.lines.push_back({below(5), below(100)});
  }
  for (uint32_t count = below(30); count > 0; --count) {
    Sample sample{.values = {1 + below(9), below(1'000'000)},
                  .thread = below(3),
                  .end = static_cast<WalkEnd>(below(kWalkEndNames.size()))};
    std::vector<uint32_t> locations(1 + below(6));
    for (uint32_t& location : locations) location = below(5);
    sample.stitch = static_cast<Stitch>(below(3));
    sample.stack = profile.stacks.add(locations, sample.stitch == Stitch::kNone ? 0 : below(locations.size()));
    profile.samples.push_back(sample);
  }
  for (profile.log.emplace(); !profile.samples.empty() && below(50) > 0;) {
    profile.log->add(below(1'000'000) * kMicrosecond, below(profile.samples.size()), below(3), below(1'000'000),
                     static_cast<ThreadState>(below(5)));
  }
  return profile;
}

TEST(Folded, MergesSortsAndMarksKernelFrames) {
  Profile profile = profile_of({"main", "work", "sys_read"});
  profile.locations[2].binary = 1;
  profile.samples = {{stack(profile, {2, 1, 0}), {1, 10}, 0},
                     {stack(profile, {1, 0}), {2, 20}, 1},
                     {stack(profile, {1, 0}), {3, 30}, 2}};
  EXPECT_EQ(folded(profile, {}), "app;main;work 5\napp;main;work;sys_read_[k] 1\n");
  EXPECT_EQ(folded(profile, {.value = "cpu", .threads = true}),
            "app;app;main;work;sys_read_[k] 10\napp;pool (2);main;work 20\napp;pool (3);main;work 30\n");
}

TEST(Folded, NamesCannotAddFramesOrCounts) {
  Profile profile = profile_of({"[u8; 4]", "stage 2"});
  profile.samples = {{stack(profile, {1, 0}), {3, 30}}};
  EXPECT_EQ(folded(profile, {}), "app;[u8: 4];stage_2 3\n");
}

TEST(Folded, SeamIsShownOnlyWhenAnnotating) {
  Profile profile = profile_of({"main", "deep"});
  profile.samples = {{.stack = stack(profile, {1, 1, 0}, 1), .values = {1, 1}, .stitch = Stitch::kLive}};
  EXPECT_EQ(folded(profile, {}), "app;main;deep;deep 1\n");
  EXPECT_EQ(folded(profile, {.annotate = true}), "app;main;deep;[stitched];deep 1\n");
}

TEST(Statistics, RecursionCountsOnceInATotal) {
  Profile profile = profile_of({"main", "walk"});
  profile.samples = {{stack(profile, {1, 1, 1, 0}), {3, 0}}, {stack(profile, {0}), {1, 0}}};
  const std::vector<FunctionCost> costs = function_costs(profile, 0, true);
  ASSERT_EQ(costs.size(), 2U);
  EXPECT_EQ(std::tie(costs[0].name, costs[0].self, costs[0].total), std::tuple("walk", 3, 3));
  EXPECT_EQ(std::tie(costs[1].name, costs[1].self, costs[1].total), std::tuple("main", 1, 4));
}

TEST(Table, NearlyAllIsNeverRoundedToAll) {
  EXPECT_EQ(percent_text(99'999, 100'000), "99.9%");
  EXPECT_EQ(percent_text(5, 5), "100.0%");
  EXPECT_EQ(percent_text(1, 100'000), "<0.1%");
  EXPECT_EQ(fitted("ααααααββββββ", 9), "ααα...βββ");
}

TEST(Table, LongNamesLoseTheirTemplateArgumentsFirst) {
  EXPECT_EQ(fitted_name("std::map<int, std::vector<int> >::operator< <char>", 25), "std::map::operator<");
  EXPECT_EQ(fitted_name("shop::Cart<int>::total", 12), "Cart::total");
}

TEST(Folded, RoundTripKeepsEveryStackAndTotal) {
  std::mt19937 random(9);
  for (int round = 0; round < 200; ++round) {
    const Profile profile = random_profile(random);
    const std::string text = folded(profile, {.lines = round % 2 == 0, .threads = true, .annotate = round % 3 == 0});
    if (text.empty()) continue;
    const Profile read = read_profile(text);
    EXPECT_EQ(folded(read, {}), text);
    EXPECT_EQ(total_of(read, 0), total_of(profile, 0));
    EXPECT_EQ(folded(read_profile(write_pprof(read)), {.annotate = true}), text);
  }
}

TEST(Folded, FilesAsPeopleSaveThemReadTheSame) {
  const std::string clean = "main;do work;λ 12\nmain;idle 3\n";
  const std::u16string wide = u"\ufeffmain;do work;λ 12\r\nmain;idle 3\r\n";
  const std::string little(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  std::string big = little;
  for (size_t index = 0; index < big.size(); index += 2) std::swap(big[index], big[index + 1]);
  for (const std::string& saved :
       {little, big, little.substr(2), gzip(clean.substr(0, 9)) + gzip(clean.substr(9)),
        std::string("\xef\xbb\xbf# 2 stacks 15\r\n\r\nmain;do work;λ\t12.0 \r\nmain;idle  3"),
        std::string("main;idle 1.5\rmain; do work ;λ 1.2e1\rmain;idle; 1.5\r")}) {
    EXPECT_EQ(folded(read_profile(saved), {}), clean) << saved;
  }
  EXPECT_EQ(folded(read_profile("a 0.25\nb 7\n"), {}), "a 0.25\nb 7\n");
  for (const char* line : {"main;idle", "main -3", "main 1,5", "main nan"}) {
    EXPECT_THAT([&] { read_profile(clean + "\n" + line); }, ThrowsMessage<Error>(HasSubstr("line 4 ('main")));
  }
}

TEST(Folded, NameMayStartWithAHashWhereNoStackIsCommentedOut) {
  EXPECT_EQ(folded(read_profile("# a;b 1\n#job;main 5\n#job;idle 2\n"), {}), "#job;idle 2\n#job;main 5\n");
  EXPECT_EQ(folded(read_profile("#job;main 5\nsh;main 2\n#sh;old 3\n#total 7\n"), {}), "#job;main 5\nsh;main 2\n");
}

TEST(Folded, RepeatedStackIsKeptOnce) {
  const Profile profile = read_profile("a;b 1\nc 1\na;b 2.5\n");
  EXPECT_EQ(profile.samples.size(), 2U);
  EXPECT_EQ(folded(profile, {}), "a;b 3.5\nc 1\n");
}

TEST(HeapFile, CountsOfZeroOrLessLeaveTheirBytes) {
  const Profile profile = read_profile(
      "heap profile: -1: 700 [0: 900] @ heapprofile\n0: 500 [0: 600] @ 0x10\n-1: 200 [0: 300] @ 0x20\n"
      "MAPPED_LIBRARIES:\n");
  EXPECT_EQ(total_of(profile, profile.value_index("inuse_space")), 700);
  EXPECT_EQ(total_of(profile, profile.value_index("alloc_space")), 900);
  EXPECT_EQ(total_of(profile, profile.value_index("inuse_objects")), 0);
}

TEST(Filters, ThoseThatHideFramesKeepTheTotal) {
  std::mt19937 random(10);
  Warnings warnings;
  for (int round = 0; round < 200; ++round) {
    Profile profile = random_profile(random);
    const int64_t total = total_of(profile, 0);
    if (round % 2 == 0) Filters{.hidden_libraries = {round % 4 == 0 ? "app" : "kernel"}}.apply_to(profile, warnings);
    if (round % 3 == 0) Filters{.collapses_recursion = true}.apply_to(profile, warnings);
    profile = without_small_branches(profile, {.min_percent = static_cast<double>(round % 30)});
    EXPECT_EQ(test::Stacks(folded(profile, {.annotate = true})).total(), total);
  }
}

TEST(Filters, EachDoesWhatItSays) {
  const auto filtered = [](const Filters& filters) {
    Profile profile = read_profile("main;a;b;a;b;c 5\nmain;libz.so.1+0x10;back;back 3\nlibz.so.1+0x20 1\n");
    Warnings warnings;
    filters.apply_to(profile, warnings);
    return folded(profile, {});
  };
  EXPECT_EQ(filtered({.focus = {Pattern("^b$")}}), "main;a;b;a;b;c 5\n");
  EXPECT_EQ(filtered({.focus = {Pattern("main;lib")}}), "main;libz.so.1+0x10;back;back 3\n");
  EXPECT_EQ(filtered({.ignore = {Pattern("main")}}), "libz.so.1+0x20 1\n");
  EXPECT_EQ(filtered({.hidden_libraries = {"z"}, .collapses_recursion = true}),
            "[hidden] 1\nmain;a;b;c 5\nmain;back 3\n");
  EXPECT_EQ(folded(without_small_branches(read_profile("m;a 90\nm;b;c 4\nm;d 6\n"), {.min_percent = 5}), {}),
            "m;[other] 4\nm;a 90\nm;d 6\n");
}

TEST(Filters, RecursionIsCollapsedThroughInlinedCalls) {
  Profile profile = read_profile("m;f;via_[i];f;work 1\nm;p;q_[i];p_[i];q_[i] 2\n");
  Warnings warnings;
  Filters{.collapses_recursion = true}.apply_to(profile, warnings);
  EXPECT_THAT(folded(profile, {}), HasSubstr("m;f;via_[i];f;work 1\n"));
  EXPECT_THAT(folded(profile, {}), HasSubstr("\nm;p;q_[i] 2\n"));
}

TEST(Comparison, NoiseFlagsFewOfManyEqualFunctionsAndAllOfTheChanged) {
  std::mt19937 random(11);
  const auto sampled = [&](int changed_mean) {
    std::string text;
    for (int function = 0; function < 1000; ++function)
      text += fmt::format("f{} {}\n", function, std::poisson_distribution(function < 10 ? changed_mean : 200)(random));
    return read_profile(text);
  };
  const Comparison comparison = compare({sampled(200)}, {sampled(400)}, {}, false);
  const auto sums =
      Rows(comparison.profile, {.by_name_alone = true}).sum([&](size_t sample) { return comparison.changes[sample]; });
  const auto is_flagged = [&](const auto& sum) { return !comparison.is_noise(sum.self); };
  EXPECT_EQ(std::ranges::count_if(std::span(sums).first(10), is_flagged), 10);
  EXPECT_LE(std::ranges::count_if(std::span(sums).subspan(10), is_flagged), 10);
}

TEST(Pprof, RoundTripKeepsEverything) {
  std::mt19937 random(6);
  for (int round = 0; round < 100; ++round) {
    const Profile profile = random_profile(random);
    const std::string stored = write_pprof(profile);
    const Profile read = read_pprof(stored);
    const View everything{.value = "cpu", .lines = true, .threads = true, .annotate = true};
    ASSERT_EQ(folded(read, everything), folded(profile, everything));
    ASSERT_EQ(quality_of(read).whole, quality_of(profile).whole);
    ASSERT_EQ(read.facts.command, profile.facts.command);
    ASSERT_EQ(timed_stacks(read), timed_stacks(profile));
    ASSERT_EQ(write_pprof(read), stored);
  }
}

TEST(Pprof, FileThatHasGrownByPartsReadsAsTheirSumWithTheLatestFacts) {
  std::mt19937 random(12);
  GrowingPprof file;
  std::string stacks;
  std::vector<std::string> times;
  for (int round = 0; round < 20; ++round) {
    Profile part = random_profile(random);
    part.facts.cpu_time = (round + 1) * kSecond;
    file.add(part);
    stacks += folded(part, {.lines = true});
    for (const std::string& line : timed_stacks(part)) times.push_back(line);
    std::string bytes;
    file.write([&](std::string_view piece) { bytes += piece; });
    const Profile read = read_profile(bytes);
    ASSERT_EQ(folded(read, {.lines = true}), folded(read_profile(stacks), {}));
    ASSERT_EQ(timed_stacks(read), times);
    ASSERT_EQ(read.facts.cpu_time, part.facts.cpu_time);
  }
  EXPECT_TRUE(file.is_outgrown());
}

TEST(Pprof, TimesAreDroppedIfAnotherToolHasChangedTheSamples) {
  Profile profile = profile_of({"main"});
  profile.samples = {{stack(profile, {0}), {1, 1}}};
  profile.log.emplace().add(0, 0, 1, 1);
  const std::string plain = gunzip(write_pprof(profile), kLargestProfile);
  EXPECT_TRUE(read_pprof(plain).log);
  const Profile with_one_more = read_pprof(plain + "\x12\x07\x0a\x01\x01\x12\x02\x01\x01");
  EXPECT_EQ(with_one_more.samples.size(), 2U);
  EXPECT_FALSE(with_one_more.log);
}

TEST(Pprof, DamageIsRefusedOrHarmless) {
  std::mt19937 random(7);
  const std::string plain = gunzip(write_pprof(random_profile(random)), kLargestProfile);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = plain.substr(0, round % 2 == 0 ? plain.size() : 1 + random() % plain.size());
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      const Profile profile = read_pprof(damaged);
      folded(profile, {.lines = true, .threads = true, .annotate = true});
      flat_report(profile, {}, {});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Pprof, NewerFormatIsRefusedWithTheFix) {
  std::string plain = gunzip(write_pprof(profile_of({})), kLargestProfile);
  plain[plain.find("\"format_version\":") + 17] = '9';
  EXPECT_THAT([&] { read_pprof(plain); }, ThrowsMessage<Error>(HasSubstr("upgrade prof")));
}

TEST(Gzip, StopsAtTheLimit) {
  const std::string packed = gzip(std::string(4 << 20, 0));
  EXPECT_THAT([&] { gunzip(packed, 1 << 20); }, ThrowsMessage<Error>(HasSubstr("limit of 1 MiB")));
}

}  // namespace
}  // namespace prof::test
