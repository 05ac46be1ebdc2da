#include "core/source/bpf/chunk_assembler.h"

#include "core/base/stack_pieces.h"
#include "core/source/bpf/chunk.h"

namespace prof {

void ChunkAssembler::add(Bytes chunk) {
  ByteReader reader(chunk);
  const auto header = reader.read<ChunkHeader>();
  const Bytes body = reader.take(header.size);
  if ((header.flags & kFirstChunk) != 0) {
    state_ = State::kUnderWay;
    pieces_.clear();
    bytes_.clear();
    rows_.clear();
  }
  if (state_ != State::kUnderWay || !reader.ok()) return interrupt();
  if ((header.flags & kCapturedRows) != 0) {
    rows_.insert(rows_.end(), body.begin(), body.end());
  } else {
    if (pieces_.empty() || pieces_.back().address + pieces_.back().size != header.address)
      pieces_.push_back({header.address});
    pieces_.back().size += body.size();
    bytes_.insert(bytes_.end(), body.begin(), body.end());
  }
  stack_goes_on_ = (header.flags & kStackGoesOn) != 0;
  if ((header.flags & kLastChunk) != 0) state_ = State::kComplete;
}

void ChunkAssembler::complete(Snapshot& snapshot, uint64_t stack_pointer) {
  snapshot.stack = {};
  snapshot.is_full = false;
  snapshot.is_dropped = std::exchange(state_, State::kEmpty) != State::kComplete;
  if (snapshot.is_dropped) return;
  elsewhere_.clear();
  Bytes rest = bytes_;
  for (const Piece& piece : pieces_) {
    Bytes part = rest.first(piece.size);
    rest = rest.subspan(piece.size);
    if (const uint64_t below = stack_pointer - piece.address; below < piece.size && snapshot.stack.empty()) {
      snapshot.stack = part.subspan(below);
      part = part.first(below);
    }
    if (!part.empty()) add_stack_piece(elsewhere_, piece.address, part);
  }
  snapshot.elsewhere = elsewhere_;
  snapshot.capture = rows_;
  snapshot.is_full = stack_goes_on_;
}

}  // namespace prof
