#include "jit/reading/weaving.h"

#include <algorithm>

namespace prof {
namespace {

constexpr size_t kNowhere = SIZE_MAX;

struct Run {
  std::span<const Script::Frame> frames;
  size_t loop = kNowhere;  ///< Among the native frames.
};

std::vector<Run> runs_of(std::span<const Script::Frame> frames) {
  std::vector<Run> runs;
  while (!frames.empty()) {
    const auto last = std::ranges::find_if(frames, &Script::Frame::ends_run);
    const size_t size = std::min(static_cast<size_t>(last - frames.begin()) + 1, frames.size());
    runs.push_back({frames.first(size)});
    frames = frames.subspan(size);
  }
  return runs;
}

size_t holder_of(uint64_t anchor, std::span<const Frame> natives, size_t from) {
  for (size_t index = from; index + 1 < natives.size(); ++index) {
    if (natives[index].sp <= anchor && anchor < natives[index + 1].sp) return index;
  }
  return kNowhere;
}

// A loop has no run in its first and last instructions, and a run may be made a little before its loop is called. Both
// happen only at the leaf, so without anchors the two are counted from the root if that is there.
void pair_with_loops(std::vector<Run>& runs, std::span<const LoopFrame> parts, const Walk& walk, bool is_cut) {
  std::vector<size_t> loops;
  for (size_t index = 0; index < parts.size(); ++index) {
    if (parts[index].part == LoopPart::kLoop || parts[index].part == LoopPart::kStandInLoop) loops.push_back(index);
  }
  if (walk.end == WalkEnd::kWhole && !is_cut && runs.front().frames.back().anchor == 0) {
    if (runs.size() > loops.size()) runs.erase(runs.begin(), runs.end() - std::ssize(loops));
    loops.erase(loops.begin(), loops.end() - std::ssize(runs));
  }
  size_t from = 0;
  for (Run& run : runs) {
    const uint64_t anchor = run.frames.back().anchor;
    const auto next = std::ranges::lower_bound(loops, from);
    run.loop = anchor != 0 ? holder_of(anchor, walk.frames, from) : next != loops.end() ? *next : kNowhere;
    if (run.loop == kNowhere) return;
    from = run.loop + 1;
  }
}

void add_run(const Run& run, Frame like, std::vector<Frame>& out) {
  like.is_interpreted = true;
  for (const Script::Frame& frame : run.frames) {
    like.managed = frame.managed;
    if (frame.managed != Script::kUnseen) out.push_back(like);
  }
}

}  // namespace

void weave_script(const Script& script, absl::FunctionRef<LoopFrame(const Frame&)> loop_of, Walk& walk) {
  std::vector<Run> runs = runs_of(script.frames);
  if (runs.empty() || walk.frames.empty()) return;
  std::vector<LoopFrame> parts(walk.frames.size());
  std::ranges::transform(walk.frames, parts.begin(), loop_of);
  pair_with_loops(runs, parts, walk, script.cut.has_value());

  const std::vector<Frame> natives = std::exchange(walk.frames, {});
  walk.frames.reserve(natives.size() + script.frames.size() + 1);
  const size_t seam = walk.seam;
  size_t next = 0;
  const auto add_natives = [&](size_t until, bool is_of_run) {
    for (; next < until; ++next) {
      if (!is_of_run || parts[next].part < LoopPart::kStandIn) walk.frames.push_back(natives[next]);
      if (is_of_run && parts[next].start.value != 0) {
        walk.frames.back().pc = parts[next].start;
        walk.frames.back().is_return_address = false;
      }
      if (next + 1 == seam) walk.seam = static_cast<uint32_t>(walk.frames.size());
    }
  };
  auto run = runs.begin();
  for (; run != runs.end() && run->loop != kNowhere; ++run) {
    size_t inner = run->loop;
    size_t outer = run->loop + 1;
    while (inner > next && (parts[inner - 1].part == LoopPart::kCore || parts[inner - 1].part == LoopPart::kStandIn))
      --inner;
    while (outer < parts.size() && parts[outer].part == LoopPart::kStandIn) ++outer;
    add_natives(inner, false);
    add_run(*run, natives[run->loop], walk.frames);
    add_natives(outer, true);
  }
  if (script.cut && run == runs.end()) {
    walk.end = *script.cut;
    walk.stitch = walk.seam < walk.frames.size() && next > seam ? walk.stitch : Stitch::kNone;
    return;
  }
  add_natives(natives.size(), false);
  if (walk.end == WalkEnd::kWhole || run == runs.end() || !script.is_surely_the_threads) return;
  if (!natives.back().is_generated()) add_run({std::array{Script::Frame{}}}, natives.back(), walk.frames);
  for (; run != runs.end(); ++run) add_run(*run, natives.back(), walk.frames);
}

}  // namespace prof
