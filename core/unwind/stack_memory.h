// The stack bytes that a walk may read.
#pragma once

#include <cstring>
#include <functional>
#include <optional>

#include "core/base/address.h"
#include "core/base/byte_reader.h"

namespace prof {

class StackMemory {
 public:
  /// Supplies a word that the snapshot lacks.
  using Beyond = std::function<std::optional<uint64_t>(ProcessAddress)>;

  /// `is_full` says that the snapshot ends because of its size limit.
  StackMemory(ProcessAddress start, Bytes snapshot, bool is_full)
      : start_(start),
        snapshot_(snapshot),
        word_starts_(snapshot.size() < 8 ? 0 : snapshot.size() - 7),
        is_full_(is_full) {}

  void extend(Beyond beyond) { beyond_ = std::move(beyond); }

  std::optional<uint64_t> read(uint64_t address) const {
    const uint64_t offset = address - start_.value;
    if (offset >= word_starts_) [[unlikely]] {
      return read_beyond({address});
    }
    uint64_t word = 0;
    std::memcpy(&word, snapshot_.data() + offset, sizeof word);
    return word;
  }

  ProcessRange range() const { return {start_, start_ + snapshot_.size()}; }
  bool is_full() const { return is_full_; }
  /// Just under the stack pointer. What lay there at the sample is gone for good.
  bool is_below(ProcessAddress address) const { return address < start_ && start_ - address <= kRedZone; }
  /// The address of the latest read that failed.
  ProcessAddress missing() const { return missing_; }

 private:
  static constexpr uint64_t kRedZone = 512;

  [[gnu::noinline]] std::optional<uint64_t> read_beyond(ProcessAddress address) const {
    const std::optional<uint64_t> word = beyond_ && !is_below(address) ? beyond_(address) : std::nullopt;
    if (!word) missing_ = address;
    return word;
  }

  ProcessAddress start_;
  Bytes snapshot_;
  uint64_t word_starts_;
  bool is_full_;
  Beyond beyond_;
  mutable ProcessAddress missing_;
};

}  // namespace prof
