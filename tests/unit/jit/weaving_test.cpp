#include "jit/reading/weaving.h"

#include <gtest/gtest.h>

namespace prof {
namespace {

/// Both stacks are written from the leaf. In `natives`, L is a loop, C its core, G a stand-in, and any other letter a
/// plain frame. In `script`, a digit is a frame; a bar ends a run, and so does a letter, with the index of its anchor.
std::string woven(std::string_view natives, std::string_view frames, WalkEnd end = WalkEnd::kWhole,
                  bool is_cut = false) {
  const Module module;
  const Mapping mapping{.module = &module};
  Walk walk{.end = end};
  for (const char native : natives)
    walk.frames.push_back(
        {.pc = {static_cast<uint64_t>(native)}, .sp = 16 * (walk.frames.size() + 1), .mapping = &mapping});
  Script script{.cut = is_cut ? std::optional(WalkEnd::kDepthLimit) : std::nullopt};
  for (const char each : frames) {
    if (std::isdigit(each) != 0) {
      script.frames.push_back({static_cast<uint32_t>(each)});
      continue;
    }
    script.frames.back().ends_run = true;
    if (each != '|') script.frames.back().anchor = 16 * (each - 'a' + 1) + 8;
  }
  const auto loop_of = [](const Frame& frame) {
    const uint64_t letter = frame.pc.value;
    return LoopFrame{letter == 'L'   ? LoopPart::kLoop
                     : letter == 'C' ? LoopPart::kCore
                     : letter == 'G' ? LoopPart::kStandIn
                                     : LoopPart::kNone};
  };
  weave_script(script, loop_of, walk);
  std::string text;
  for (const Frame& frame : walk.frames)
    text += static_cast<char>(!frame.is_interpreted ? frame.pc.value : frame.managed != 0 ? frame.managed : '?');
  return text + (walk.end == WalkEnd::kWhole ? "" : "...");
}

TEST(Weaving, EachRunGoesInsideItsLoop) {
  EXPECT_EQ(woven("xLyLm", "12|3|"), "x12Ly3Lm");
  EXPECT_EQ(woven("xGCLm", "12|"), "x12CLm");
  EXPECT_EQ(woven("LGyLGm", "1|2|"), "1Ly2Lm");
}

TEST(Weaving, OnlyTheInnermostLoopOrRunCanLackItsPartner) {
  EXPECT_EQ(woven("LyLm", "3|"), "Ly3Lm");
  EXPECT_EQ(woven("yLm", "1|3|"), "y3Lm");
  EXPECT_EQ(woven("xym", "1|"), "xym");
}

TEST(Weaving, AnchorsOverruleCounting) {
  EXPECT_EQ(woven("LyLm", "1a"), "1LyLm");
  EXPECT_EQ(woven("LyLz", "1c", WalkEnd::kSnapshotEnded), "Ly1Lz...");
}

TEST(Weaving, WhatIsMissingIsLabelled) {
  EXPECT_EQ(woven("xLy", "1|23|", WalkEnd::kNoUnwindInfo), "x1Ly?23...");
  EXPECT_EQ(woven("xLyLzLm", "1|23", WalkEnd::kWhole, true), "x1Ly23L...");
}

}  // namespace
}  // namespace prof
