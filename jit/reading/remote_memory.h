// A running process's memory, read in small lines that serve a whole batch of samples.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <string>
#include <vector>

#include "core/unwind/rules/anonymous_rules.h"

namespace prof {

/// The process is not stopped, so two reads may show it at different moments. One thread at a time may use it.
class RemoteMemory {
 public:
  /// `landmark` is an address that can be read for as long as the process runs its present program.
  RemoteMemory(MemoryReader reader, ProcessAddress landmark) : reader_(std::move(reader)), landmark_(landmark) {}

  /// From now on every read shows the process as it was at `time` or later.
  void catch_up(Nanoseconds time);
  /// No read shows it as it was before this. It changes only in catch_up().
  Nanoseconds epoch() const { return epoch_; }
  /// Whether a read has failed because the process has exited, or become another program.
  bool is_gone() const { return is_gone_; }

  /// The next read of these bytes shows them as they are then.
  void forget(uint64_t address, size_t size);

  /// Fills all of `out`, or fails.
  bool read(uint64_t address, std::span<uint8_t> out);
  /// Likewise, with the bytes as they are now. It keeps no copy.
  bool fetch(uint64_t address, std::span<uint8_t> out);

  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::optional<T> get(uint64_t address) {
    T value{};
    return read(address, {reinterpret_cast<uint8_t*>(&value), sizeof value}) ? std::optional(value) : std::nullopt;
  }
  /// 0 if it cannot be read.
  uint64_t word(uint64_t address) { return get<uint64_t>(address).value_or(0); }
  /// Empty if any of them cannot be read. The caller bounds `size`.
  std::optional<std::vector<uint8_t>> bytes(uint64_t address, size_t size);
  /// Empty unless a NUL follows within `longest` bytes.
  std::optional<std::string> c_string(uint64_t address, size_t longest);

 private:
  static constexpr size_t kLineSize = 512;  ///< The cost of a read is nearly all in the call, up to about this.
  using Line = std::array<uint8_t, kLineSize>;

  /// Null if it cannot be read. It lasts until the next call.
  const Line* line_at(uint64_t start);

  MemoryReader reader_;
  ProcessAddress landmark_;
  Nanoseconds epoch_ = now();
  bool is_gone_ = false;
  absl::flat_hash_map<uint64_t, int32_t> places_;  ///< In lines_, or -1.
  std::vector<Line> lines_;                        ///< Reused in each epoch.
  size_t used_ = 0;
};

}  // namespace prof
