#include "core/unwind/stitcher.h"

namespace prof {
namespace {

/// Within this time the live stack is taken to be the sample's, if nothing shows otherwise.
constexpr Nanoseconds kPrompt = 2 * kMillisecond;
/// Up to this age it is still used, if the snapshot's end is found in place and has only ever had one chain of callers.
constexpr Nanoseconds kLate = 100 * kMillisecond;
constexpr size_t kAnchors = 8;
constexpr size_t kFewestLateAnchors = 3;
constexpr size_t kMoved = SIZE_MAX;

bool lacks_memory(WalkEnd end) {
  return end == WalkEnd::kSnapshotEnded || end == WalkEnd::kStackUnreadable || end == WalkEnd::kOtherStack;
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
  constexpr uint64_t kSavedContextSize = 256;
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

bool Stitcher::walk_live(const Sample& sample, const Walk& walk, bool is_prompt) {
  if (!sample.target.memory) return false;
  pieces_used_ = 0;
  const size_t anchors = anchors_in_place(sample, walk);
  if (anchors == kMoved || (!is_prompt && anchors < kFewestLateAnchors)) return false;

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

bool Stitcher::take(const Sample& sample, Walk& walk) {
  using Join = StackHistory::Join;
  if (!lacks_memory(walk.end)) {
    // Only stacks of some depth are worth the cost of remembering, until the thread has shown a need.
    constexpr uint64_t kWorthRemembering = 12 << 10;
    if (walk.end != WalkEnd::kWhole) return false;
    if (walk.frames.back().sp - walk.frames.front().sp > kWorthRemembering || histories_.contains(sample.tid)) {
      histories_[sample.tid].remember(walk.frames);
    }
    return false;
  }
  // What lies beyond a switch of stacks has nothing to do with what lies before it, so only a prompt read will do.
  const bool is_one_stack = walk.end != WalkEnd::kOtherStack;
  const bool is_prompt = sample.age <= (is_one_stack ? kPrompt : kPrompt / 2);
  StackHistory& history = histories_[sample.tid];
  const auto join = [&] {
    return is_one_stack ? history.callers_of(walk.frames, sample.target.space, callers_) : Join::kUnknown;
  };
  const auto seam = static_cast<uint32_t>(walk.frames.size());

  if ((is_prompt || (is_one_stack && sample.age <= kLate)) && walk_live(sample, walk, is_prompt)) {
    if (is_one_stack && extended_.end == WalkEnd::kWhole) history.remember(extended_.frames);
    if (is_prompt || join() != Join::kAmbiguous) {
      std::swap(walk, extended_);
      walk.stitch = Stitch::kLive;
      walk.seam = seam;
    }
  } else if (join() == Join::kUnique) {
    walk.frames.insert(walk.frames.end(), callers_.begin(), callers_.end());
    walk.end = WalkEnd::kWhole;
    walk.stitch = Stitch::kHistory;
    walk.seam = seam;
  }
  return true;
}

}  // namespace prof
