#include "core/unwind/stitcher.h"

namespace prof {
namespace {

/// Within this time the live stack is taken to be the sample's, if its callers are steady.
constexpr Nanoseconds kPrompt = 2 * kMillisecond;
/// Up to this age it is still used, if the snapshot's end is found in place and has only ever had one chain of callers.
constexpr Nanoseconds kLate = 100 * kMillisecond;
constexpr size_t kAnchors = 3;
constexpr size_t kFewestLateAnchors = 3;
constexpr size_t kMoved = SIZE_MAX;

void adopt_history(Walk& walk, std::span<const Frame> callers) {
  walk.end = WalkEnd::kWhole;
  walk.stitch = Stitch::kHistory;
  walk.seam = static_cast<uint32_t>(walk.frames.size());
  walk.frames.insert(walk.frames.end(), callers.begin(), callers.end());
}

size_t hash_of(std::span<const Frame> frames) {
  size_t hash = 0;
  for (const Frame& frame : frames) hash = absl::HashOf(hash, frame.pc.value);
  return hash;
}

}  // namespace

std::optional<uint64_t> Stitcher::live_word(const WalkTarget& target, ProcessAddress address) {
  constexpr size_t kMostPieces = 10;
  for (size_t index = 0; index <= pieces_used_ && index < kMostPieces; ++index) {
    if (index == pieces_.size()) pieces_.emplace_back();
    Piece& piece = pieces_[index];
    const bool is_new = index == pieces_used_;
    if (is_new) {
      // Each is larger than the last, so that a deep stack takes few reads and has little time to change between them.
      piece.storage.resize(std::min<size_t>(size_t{16} << 10 << 2 * index, 2 << 20));
      piece.start = address;
      piece.size = target.memory(address, piece.storage);
      ++pieces_used_;
    }
    ByteReader reader(Bytes(piece.storage).first(piece.size), address - piece.start);
    const uint64_t word = reader.u64();
    if (reader.ok()) return word;
    if (is_new) break;
  }
  return std::nullopt;
}

/// How many of the snapshot's outermost return addresses were compared with the live stack; kMoved if one differs.
size_t Stitcher::anchors_in_place(const Sample& sample, const Walk& walk) {
  constexpr uint64_t kSavedContextSize = 576;  // Any CPU's general registers lie within this much of a signal's frame.
  const auto is_in_place = [&](uint64_t slot) {
    const std::optional<uint64_t> sampled = sample.memory.read(slot);
    return !sampled || live_word(sample.target, {slot}) == sampled;
  };
  size_t compared = 0;
  for (size_t index = walk.frames.size() - std::min(walk.frames.size(), kAnchors + 1); index + 1 < walk.frames.size();
       ++index) {
    const Frame& frame = walk.frames[index];
    if (frame.rule->return_offset != 0) {
      if (!is_in_place(walk.frames[index + 1].sp + static_cast<uint64_t>(int64_t{frame.rule->return_offset})))
        return kMoved;
      ++compared;
    }
    for (uint64_t offset = 0; frame.rule->interrupts && offset < kSavedContextSize; offset += sizeof(uint64_t)) {
      if (!is_in_place(frame.sp + offset)) return kMoved;
    }
  }
  return compared;
}

bool Stitcher::walk_live(const Sample& sample, const Walk& walk, size_t fewest_anchors) {
  if (!sample.target.memory || sample.age > kLate) return false;
  pieces_used_ = 0;
  const size_t anchors = anchors_in_place(sample, walk);
  if (anchors == kMoved || anchors < fewest_anchors) return false;

  StackMemory memory = sample.memory;
  memory.extend([&](ProcessAddress address) { return live_word(sample.target, address); });
  unwinder_.walk(sample.target, sample.registers, memory, extended_);
  const std::vector<Frame>& frames = extended_.frames;
  const size_t seam = walk.frames.size();
  if ((extended_.end != WalkEnd::kWhole && extended_.end != WalkEnd::kDepthLimit) || frames.size() <= seam)
    return false;
  // A stack that has been left is not wiped, so old frames can lie right under new ones. Such a pair shows as a call
  // that the code cannot have made.
  for (size_t caller = seam; caller < frames.size(); ++caller) {
    const bool repeats =
        caller > seam && frames[caller].pc == frames[caller - 1].pc && frames[caller].pc == frames[caller - 2].pc;
    if (!repeats && !unwinder_.may_have_called(frames[caller], frames[caller - 1])) return false;
  }
  return true;
}

void Stitcher::adopt_live(Walk& walk) {
  extended_.stitch = Stitch::kLive;
  extended_.seam = static_cast<uint32_t>(walk.frames.size());
  std::swap(walk, extended_);
}

// What lies before a switch of stacks says little about what lies beyond it, so the read has to be quicker, and the
// past is a guide only for a switch that is made right under a thread's first frames, as by a collector's workers.
bool Stitcher::stitch_across(const Sample& sample, Walk& walk) {
  constexpr size_t kMostCrossings = 20'000;
  constexpr size_t kLongestRepeatedChain = 3;
  if (crossings_.size() > kMostCrossings) crossings_.clear();
  const size_t seam = walk.frames.size();
  Crossing& crossing =
      crossings_[{sample.target.image, walk.frames.back().pc.value, seam > 2 ? walk.frames[seam - 2].pc.value : 0}];
  const bool is_read = walk_live(sample, walk, 0);
  if (is_read) {
    const auto callers = std::span(extended_.frames).subspan(seam);
    const bool has_turned =
        crossing.times_seen++ > 0 && !std::ranges::equal(callers, crossing.callers, {}, &Frame::pc, &Frame::pc);
    crossing.callers.assign(callers.begin(), callers.end());
    crossing.has_varied |= has_turned;
    crossing.steadiness.note(has_turned, sample.target.time + sample.age);
  }
  const bool is_usual = crossing.times_seen >= 2 && !crossing.has_varied;
  if (is_read && (is_usual || (sample.age <= kPrompt / 2 && crossing.steadiness.covers(sample.target.time)))) {
    adopt_live(walk);
  } else if (is_usual && crossing.callers.size() <= kLongestRepeatedChain) {
    for (Frame& caller : crossing.callers) caller.mapping = sample.target.space.find(caller.address());
    adopt_history(walk, crossing.callers);
  }
  return is_usual && walk.stitch != Stitch::kNone;
}

bool Stitcher::stitch_deeper(const Sample& sample, Walk& walk) {
  using Join = StackHistory::Join;
  constexpr size_t kMostHabits = 4096;
  constexpr int kSettledHabit = 8;
  auto& [history, steadiness, habits] = threads_[sample.tid];
  const bool is_prompt = sample.age <= kPrompt;
  const bool is_read = walk_live(sample, walk, is_prompt ? 0 : kFewestLateAnchors);
  if (is_read && extended_.end == WalkEnd::kWhole) {
    steadiness.note(history.remember(extended_.frames) >= walk.frames.back().sp, sample.target.time + sample.age);
  }
  const Join join = history.callers_of(walk.frames, sample.target.space, callers_);
  bool is_trusted = is_read && (join != Join::kAmbiguous || (is_prompt && steadiness.covers(sample.target.time)));
  if (is_read && join == Join::kAmbiguous) {
    // A read that is late, or has found new callers, stands if these very frames have never had any others.
    if (habits.size() > kMostHabits) habits.clear();
    Habit& habit = habits[hash_of(walk.frames)];
    const size_t callers = hash_of(std::span(extended_.frames).subspan(walk.frames.size()));
    if (is_trusted) {
      habit = {callers, std::min(habit.times_seen + 1, kSettledHabit),
               habit.has_varied || (habit.times_seen > 0 && habit.callers != callers)};
    } else {
      is_trusted =
          steadiness.is_calm() && habit.times_seen == kSettledHabit && !habit.has_varied && habit.callers == callers;
    }
  }
  if (is_trusted) {
    adopt_live(walk);
  } else if (join == Join::kUnique) {
    adopt_history(walk, callers_);
    history.remember(walk.frames);
  }
  return is_read && join == Join::kUnique;
}

bool Stitcher::take(const Sample& sample, Walk& walk) {
  if (walk.end == WalkEnd::kOtherStack) return !stitch_across(sample, walk);
  if (walk.end == WalkEnd::kSnapshotEnded || walk.end == WalkEnd::kStackUnreadable) return !stitch_deeper(sample, walk);
  if (walk.end == WalkEnd::kWhole && walk.frames.back().sp - walk.frames.front().sp > worth_remembering_) {
    threads_[sample.tid].history.remember(walk.frames);
  }
  return false;
}

}  // namespace prof
