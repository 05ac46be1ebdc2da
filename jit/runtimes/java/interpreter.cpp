#include "jit/runtimes/java/interpreter.h"

namespace prof::java {

// The piece that is being generated claims all the room that is left, so it is not read until it has been cut to size.
bool Interpreter::catch_up() {
  constexpr uint64_t kLargest = 4 << 20;
  constexpr uint64_t kLargestPiece = 64 << 10;
  constexpr size_t kLongestDescription = 200;
  constexpr size_t kFewestPieces = 250;  // There is one for each bytecode.
  const auto& fields = layout_.interpreter;
  const uint64_t queue = fields.queue.read(memory_);
  const ProcessAddress start{fields.buffer.read(memory_, queue)};
  const ProcessAddress end = start + std::min(fields.queue_end.read(memory_, queue), kLargest);
  if (pieces_.empty()) range_ = {start, start};
  const size_t known = pieces_.size();
  while (start == range_.start && range_.end < end) {
    const uint64_t header = range_.end.value;
    const uint64_t size = fields.size.read(memory_, header);
    if (size < fields.header_size || size > std::min(kLargestPiece, end - range_.end)) return false;
    auto code = memory_.bytes(header + fields.header_size, size - fields.header_size);
    const auto description = memory_.c_string(fields.description.read(memory_, header), kLongestDescription);
    if (!code) return false;
    pieces_.push_back(
        {header + fields.header_size, std::move(*code), description.value_or("").starts_with("method entry")});
    range_.end = range_.end + size;
  }
  return known == pieces_.size() && known >= kFewestPieces;
}

void Interpreter::find_phases(Piece& piece) const {
  constexpr int kInstructionsToFill = 24;
  const Register base = architecture_.frame_pointer;
  const uint64_t alignment = architecture_.has_link_register() ? 4 : 1;
  Phase phase = piece.is_entry ? Phase::kEntering : Phase::kRunning;
  Phase usual = phase;
  piece.phases.emplace_back(0, phase);
  auto offset = static_cast<uint64_t>(std::ranges::find_if(piece.code, std::identity{}) - piece.code.begin());
  int left_to_fill = 0;
  for (offset -= offset % alignment; offset < piece.code.size();) {
    const std::optional<Instruction> next = architecture_.decode(slice(piece.code, offset), piece.start + offset);
    offset += next ? next->length : alignment;
    if (!next) continue;
    if (phase == Phase::kEntering) {
      if (!next->has(Effect::Kind::kCopy, base, architecture_.stack_pointer)) continue;
      phase = Phase::kFilling;
      usual = Phase::kRunning;
      left_to_fill = kInstructionsToFill;
    } else if (next->writes(base)) {
      phase = Phase::kLeaving;
    } else if (!next->goes_on() || (phase == Phase::kFilling && --left_to_fill == 0)) {
      phase = usual;
    }
    if (phase != piece.phases.back().second) piece.phases.emplace_back(piece.start + offset, phase);
  }
}

Interpreter::Phase Interpreter::phase_at(uint64_t address) {
  const auto after = std::ranges::upper_bound(pieces_, address, {}, &Piece::start);
  if (after == pieces_.begin()) return Phase::kLeaving;
  Piece& piece = *std::prev(after);
  if (piece.phases.empty()) find_phases(piece);
  return std::prev(std::ranges::upper_bound(piece.phases, address, {}, [](auto& each) { return each.first; }))->second;
}

}  // namespace prof::java
