#include "jit/reading/interpreter_reader.h"

namespace prof {

RemoteMemory& InterpreterReader::memory_since(Nanoseconds time) {
  has_read_ = true;
  memory_.catch_up(time);
  return memory_;
}

bool InterpreterReader::weave(const Instant& instant, Walk& walk) {
  ByteReader capture(instant.capture);
  const auto thread = capture.read<Row>();
  const size_t size = recipe_.frame.count * sizeof(uint64_t);
  if ((thread[kMarkWord] & ~uint64_t{1}) != recipe_.mark || capture.remaining() < size) return false;
  rows_.resize(std::min<size_t>(capture.remaining() / size, kMostCapturedFrames));
  for (Row& row : rows_) std::memcpy(row.data(), capture.take(size).data(), size);

  has_read_ = false;
  script_.frames.clear();
  script_.cut = rows_.size() == kMostCapturedFrames ? std::optional(WalkEnd::kDepthLimit) : std::nullopt;
  script_.is_surely_the_threads = thread[kMarkWord] == recipe_.mark;
  read(thread, rows_, instant, walk, script_);
  weave_script(
      script_, [this](const Frame& frame) { return loop_of(frame); }, walk);
  return has_read_;
}

}  // namespace prof
