// The stack bytes that a walk may read.
#pragma once

#include <cstring>
#include <functional>
#include <optional>

#include "core/base/address.h"
#include "core/base/stack_pieces.h"

namespace prof {

/// Starts bringing a stack into the cache. Call it one sample ahead: a walk would fetch a line at a time, each waiting
/// for the last. Unless it is inlined, GCC removes the call as having no effect.
[[gnu::always_inline]] inline void prefetch_stack(Bytes stack) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; offset < std::min<size_t>(stack.size(), 4096); offset += kCacheLine)
    __builtin_prefetch(&stack[offset]);
}

class StackMemory {
 public:
  /// Supplies a word that the snapshot lacks.
  using Beyond = std::function<std::optional<uint64_t>(ProcessAddress)>;

  /// `is_full` says that the snapshot ends because of its size limit. `elsewhere` has further pieces.
  StackMemory(ProcessAddress start, Bytes snapshot, bool is_full, Bytes elsewhere = {})
      : start_(start),
        snapshot_(snapshot),
        elsewhere_(elsewhere),
        word_starts_(snapshot.size() < 8 ? 0 : snapshot.size() - 7),
        is_full_(is_full) {}

  void extend(Beyond beyond) { beyond_ = std::move(beyond); }

  std::optional<uint64_t> read(uint64_t address) const {
    const uint64_t offset = address - start_.value;
    // The two halves are kept apart: GCC would join optionals in memory, and stall on reading them back.
    uint64_t word = 0;
    if (offset >= word_starts_) [[unlikely]] {
      if (!read_beyond({address}, word)) return std::nullopt;
    } else {
      std::memcpy(&word, snapshot_.data() + offset, sizeof word);
    }
    return word;
  }

  Bytes snapshot() const { return snapshot_; }
  ProcessRange range() const { return {start_, start_ + snapshot_.size()}; }
  bool is_full() const { return is_full_; }
  /// Just under the stack pointer. What the sample has not kept of that is gone for good.
  bool is_below(ProcessAddress address) const { return address < start_ && start_ - address <= kRedZone; }
  /// The address of the latest read that failed.
  ProcessAddress missing() const { return missing_; }

 private:
  static constexpr uint64_t kRedZone = 512;

  [[gnu::noinline]] bool read_beyond(ProcessAddress address, uint64_t& out) const {
    std::optional<uint64_t> word = word_in_stack_pieces(elsewhere_, address.value);
    if (!word && beyond_ && !is_below(address)) word = beyond_(address);
    if (!word) missing_ = address;
    out = word.value_or(0);
    return word.has_value();
  }

  ProcessAddress start_;
  Bytes snapshot_;
  Bytes elsewhere_;
  uint64_t word_starts_;
  bool is_full_;
  Beyond beyond_;
  mutable ProcessAddress missing_;
};

}  // namespace prof
