// V8's tables that lead from machine code to bytecode, and from either to the source.
#pragma once

#include <optional>
#include <vector>

#include "core/base/byte_reader.h"

namespace prof::node {

/// A character of a script, in a function that may have been inlined.
class SourcePosition {
 public:
  explicit SourcePosition(uint64_t bits = 0) : bits_(bits) {}

  /// Whether it is in one of V8's own sources, and in no script.
  bool is_external() const { return (bits_ & 1) != 0; }
  std::optional<uint32_t> character() const { return part(1, kCharacterBits); }
  /// An index into the code's inlined calls; empty in the code's own function.
  std::optional<uint32_t> inlining() const { return part(1 + kCharacterBits, kInliningBits); }

 private:
  static constexpr int kCharacterBits = 30;
  static constexpr int kInliningBits = 16;

  std::optional<uint32_t> part(int lowest, int width) const {
    const auto stored = static_cast<uint32_t>(bits_ >> lowest) & ((1U << width) - 1);
    return stored == 0 ? std::nullopt : std::optional(stored - 1);
  }

  uint64_t bits_;
};

/// The offset of a function's entry, before its first bytecode.
constexpr int32_t kEntryOffset = -1;

/// It holds from `offset` into the code, up to the next.
struct PositionEntry {
  int32_t offset = 0;
  uint32_t frame = 0;  ///< For its reader to keep an id in ManagedFrames.
  SourcePosition position;
};

/// In ascending order. Empty if the table is malformed.
std::vector<PositionEntry> decode_positions(Bytes table, uint32_t flag_bits);

/// The code that Sparkplug has made for one bytecode ends at `end`.
struct BaselineEntry {
  uint32_t end = 0;
  int32_t bytecode_offset = 0;
};

/// In ascending order. `sizes` is Layout::bytecode_sizes. Empty if they do not fit together.
std::vector<BaselineEntry> decode_baseline(Bytes table, Bytes bytecode, Bytes sizes);

}  // namespace prof::node
