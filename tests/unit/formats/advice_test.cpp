// A cause is given only on evidence, and a fix only to one who can apply it. Each profile is stored and read back
// first.
#include "formats/summary/advice.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/profile/circumstances.h"
#include "core/profile/origin.h"
#include "formats/pprof/pprof.h"
#include "formats/summary/heap_summary.h"
#include "formats/summary/summary.h"

namespace prof::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class Summary : public testing::Test {
 protected:
  Summary() {
    profile.facts = {.event = "cpu-clock", .frequency = 1000, .kernel_sampled = true, .cpu_time = kSecond};
    profile.threads.emplace_back();
    add("/home/me/app", WalkEnd::kWhole, 900);
  }

  void add(const std::string& path, WalkEnd end, int64_t count, const std::string& symbol = "f") {
    const uint32_t binary = append(profile.binaries, Binary{.path = path, .limit = 4096});
    const uint32_t location =
        append(profile.locations, Location{binary, 0, {{append(profile.functions, Function{"f", symbol})}}});
    profile.samples.push_back({.stack = profile.stacks.child(StackTable::kEmpty, location),
                               .values = {count, count * kMillisecond},
                               .end = end});
  }

  /// The last line that has `subject` in it.
  std::string remark(const std::string& subject, const Circumstances& seen) {
    profile.facts.circumstances = std::make_shared<Circumstances>(seen);
    std::string found;
    for (const std::string& line : summary_lines(read_pprof(write_pprof(profile)))) {
      if (line.find(subject) != std::string::npos) found = line;
    }
    return found;
  }

  Profile profile{.value_types = {{"samples", "count"}, {"cpu", "nanoseconds"}},
                  .period_type = {"cpu", "nanoseconds"},
                  .period = kMillisecond,
                  .duration = kSecond};
};

TEST(Origin, RuntimesAreKnownByTheirPathsAlone) {
  for (const char* path :
       {"/usr/local/bin/node", "/opt/jdk/lib/server/libjvm.so", "/usr/local/lib/python3.11/dist-packages/a.so"})
    EXPECT_EQ(origin_of(path, {}), Origin::kPrebuilt) << path;
  EXPECT_EQ(origin_of("/usr/lib/python3/dist-packages/a.so", {}), Origin::kSystem);
  EXPECT_EQ(origin_of("/usr/local/bin/node_agent", {}), Origin::kOwn);
}

TEST_F(Summary, UnsampledTimeIsPutDownToWhatCanAccountForIt) {
  add("/home/me/app", WalkEnd::kUnsampled, 100);
  EXPECT_THAT(remark("unsampled", {.tasks_ended = 1}), EndsWith(": the cause is not known"));
  EXPECT_THAT(remark("unsampled", {.tasks_ended = 150}), EndsWith(": tasks ended between samples; raise -F"));
  EXPECT_THAT(remark("unsampled", {.tasks_ended = 150, .stolen = 80 * kMillisecond}), EndsWith("took the CPU away"));
  EXPECT_THAT(remark("unsampled", {.tasks_ended = 1, .exit_time = 90 * kMillisecond}), HasSubstr("ending processes"));
  profile.facts.kernel_sampled = false;
  EXPECT_THAT(remark("unsampled", {.tasks_ended = 1}), EndsWith("not allowed to sample; run prof with sudo"));
  EXPECT_THAT(remark("unsampled", {.is_root = true}), EndsWith("give it CAP_PERFMON"));
}

TEST_F(Summary, LostSamplesAreBlamedOnWhatWasSeenToHinderThem) {
  add("/home/me/app", WalkEnd::kLost, 100);
  EXPECT_THAT(remark("lost", {}), testing::Not(testing::ContainsRegex("ulimit|throttled")));
  EXPECT_THAT(remark("lost", {.has_small_rings = true}), HasSubstr("raise `ulimit -l`"));
  EXPECT_THAT(remark("lost", {.has_small_rings = true, .was_throttled = true}), HasSubstr("throttled"));
}

TEST_F(Summary, OnlyAFaultIsBlamedForAnEmptyProfile) {
  profile.samples.clear();
  profile.facts.cpu_time = 0;
  for (const auto& [status, reason] : {std::pair(139, "signal 11"), {130, "waiting"}, {200, "waiting"}}) {
    profile.facts.exit_status = status;
    EXPECT_THAT(remark("no samples", {}), HasSubstr(reason));
  }
}

TEST_F(Summary, RootIsNotToldToUseSudo) {
  add("/home/me/app", WalkEnd::kUnread, 100);
  add("[kernel]", WalkEnd::kWhole, 100, "");
  profile.facts.kernel_sampled = false;
  EXPECT_THAT(remark("stopped", {}), HasSubstr("sudo"));
  EXPECT_EQ(remark("sudo", {.is_root = true, .kptr_restrict = 2}), "");
  EXPECT_THAT(remark("[kernel]", {.is_root = true, .kptr_restrict = 2}), HasSubstr("kptr_restrict=1"));
  EXPECT_THAT(remark("[kernel]", {.is_root = true, .tight_limit = "ulimit -n"}), EndsWith("raise `ulimit -n`"));
}

TEST_F(Summary, FramePointersAreAskedOnlyOfAJvmThatLacksThem) {
  add("[jit]", WalkEnd::kUnknownCode, 100);
  EXPECT_THAT(remark("stopped", {.runtimes = {{"java", "/jdk/lib/libjvm.so"}}}), EndsWith("+PreserveFramePointer"));
  for (const Circumstances& seen : {Circumstances{}, Circumstances{.runtimes = {{"node", "/usr/bin/node"}}},
                                    Circumstances{.runtimes = {{"java", "/j"}}, .jvm_keeps_frame_pointers = true}})
    EXPECT_THAT(remark("stopped", seen), EndsWith("that can be proved"));
}

TEST_F(Summary, OnlyTheUsersOwnFilesAreToBeRebuilt) {
  for (const char* path : {"/usr/lib/libc.so.6", "/home/me/.nvm/v22/bin/node", "/opt/jdk/lib/libzip.so",
                           "/venv/lib/site-packages/fast.so", "/home/me/libmine.so"})
    add(path, WalkEnd::kNoUnwindInfo, 100);
  const Circumstances seen{
      .runtimes = {{"node", "/home/me/.nvm/v22/bin/node"}, {"java", "/opt/jdk/lib/server/libjvm.so"}}};
  for (const char* name : {"libc.so.6", "in node", "libzip.so", "fast.so"})
    EXPECT_THAT(remark(name, seen), EndsWith("no frame pointer"));
  EXPECT_THAT(remark("libmine.so", seen), HasSubstr("rebuild it"));
}

TEST_F(Summary, SymbolsThatWereReadAreNotAskedFor) {
  add("/usr/lib/libz.so", WalkEnd::kWhole, 100, "");
  EXPECT_THAT(remark("unnamed", {}), EndsWith("install its package's debug symbols"));
  profile.binaries.back().has_symbols = true;
  EXPECT_THAT(remark("unnamed", {}), EndsWith("do not cover that code"));
}

TEST_F(Summary, OnlyTheUsersOwnCodeIsToBeBuiltWithLines) {
  add("[jit]", WalkEnd::kWhole, 1);
  add("/usr/bin/perl", WalkEnd::kWhole, 1);
  EXPECT_THAT(advice_for_lines(profile.locations[0], profile).fix, HasSubstr("build it with -g"));
  EXPECT_EQ(advice_for_lines(profile.locations[1], profile).fix, "");
  EXPECT_EQ(advice_for_lines(profile.locations[2], profile).fix, "install its package's debug symbols");
}

TEST_F(Summary, CountThatRestsOnOneSampleHasOneDigitAndItsError) {
  profile.value_types = {{"samples", "count"},          {"alloc_objects", "count"}, {"alloc_space", "bytes"},
                         {"inuse_objects", "count"},    {"inuse_space", "bytes"},   {"peak_space", "bytes"},
                         {"temporary_objects", "count"}};
  profile.facts.heap.emplace();
  profile.samples.front().values = {1, 30'841, 524'297, 0, 0, 524'297, 30'841};
  const std::vector<HeapFigure> figures = heap_figures(profile);
  EXPECT_THAT(figures.front().total, EndsWith("in 30,000 objects \u00b199.9%"));
  EXPECT_THAT(figures.back().sites, testing::ElementsAre(HasSubstr(" 30,000  f")));
  profile.samples.front().values.front() = 30'841;
  EXPECT_THAT(heap_figures(profile).front().total, EndsWith("in 30,841 objects"));
}

}  // namespace
}  // namespace prof::test
