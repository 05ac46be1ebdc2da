#include "core/unwind/stitch/live_stack.h"

namespace prof {

CutWalk::CutWalk(const Registers& sampled, const StackMemory& memory, const Walk& walk)
    : registers(sampled),
      start(memory.range().start),
      snapshot(memory.snapshot().begin(), memory.snapshot().end()),
      frames(walk.frames.size()) {
  constexpr size_t kAnchoredFrames = 3;
  constexpr uint64_t kSavedContextSize = 576;  // Any CPU's general registers lie within this much of a signal's frame.
  const auto anchor = [&](uint64_t slot) {
    if (const std::optional<uint64_t> word = memory.read(slot)) anchors.emplace_back(ProcessAddress{slot}, *word);
  };
  for (size_t index = frames - std::min(frames, kAnchoredFrames + 1); index + 1 < frames; ++index) {
    const Frame& frame = walk.frames[index];
    if (frame.rule->return_offset != 0) anchor(plus(walk.frames[index + 1].sp, frame.rule->return_offset));
    for (uint64_t offset = 0; frame.rule->interrupts && offset < kSavedContextSize; offset += sizeof(uint64_t))
      anchor(frame.sp + offset);
  }
}

std::optional<uint64_t> LiveStack::read(const WalkTarget& target, ProcessAddress address) {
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

bool LiveStack::walk(const WalkTarget& target, const CutWalk& cut, Walk& out) {
  pieces_used_ = 0;
  for (const auto& [slot, word] : cut.anchors) {
    if (read(target, slot) != word) return false;
  }
  StackMemory memory(cut.start, cut.snapshot, true);
  memory.extend([&](ProcessAddress address) { return read(target, address); });
  WalkTarget unchained = target;
  unchained.chain = {};
  unwinder_.walk(unchained, cut.registers, memory, out);
  const std::vector<Frame>& frames = out.frames;
  if ((out.end != WalkEnd::kWhole && out.end != WalkEnd::kDepthLimit) || frames.size() <= cut.frames) return false;
  // A stack that has been left is not wiped, so old frames can lie right under new ones. Such a pair shows as a call
  // that the code cannot have made.
  for (size_t caller = cut.frames; caller < frames.size(); ++caller) {
    const bool repeats =
        caller > cut.frames && frames[caller].pc == frames[caller - 1].pc && frames[caller].pc == frames[caller - 2].pc;
    if (!repeats && !unwinder_.may_have_called(frames[caller], frames[caller - 1])) return false;
  }
  return true;
}

}  // namespace prof
