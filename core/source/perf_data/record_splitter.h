// Cuts perf's stream of bytes into records, without copying them.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <vector>

#include "core/base/byte_reader.h"

namespace prof {

/// The kinds of record that perf adds to the kernel's.
enum PerfRecordType : uint8_t {
  kFirstPerfRecord = 64,
  kEventRecord = 64,
  kTracingDataRecord = 66,
  kBuildIdRecord = 67,
  kRoundRecord = 68,
  kAuxTraceRecord = 71,
  kFeatureRecord = 80,
  kCompressedRecord = 81,
  kPaddedCompressedRecord = 83,
};

struct HeldRecord {
  Bytes bytes;                        ///< Empty if there is no record.
  std::shared_ptr<const void> owner;  ///< Keeps the bytes in place, unless they are a mapped file's.
};

class RecordSplitter {
 public:
  /// For bytes that come piece by piece.
  RecordSplitter() = default;
  /// For bytes that are all there, and outlast the records.
  explicit RecordSplitter(Bytes all) : rest_(all) {}

  /// `fill` writes the next piece, and returns its size. So does this.
  size_t add(absl::FunctionRef<size_t(std::span<uint8_t> room)> fill);
  /// None if more bytes are needed, or if they are damaged.
  HeldRecord next();

  bool is_damaged() const { return is_damaged_; }
  bool is_within_record() const { return !rest_.empty() || to_skip_ > 0; }

 private:
  static constexpr size_t kBlockSize = 1 << 20;
  using Block = std::array<uint8_t, kBlockSize>;

  void start_block();

  Bytes rest_;
  uint64_t to_skip_ = 0;  ///< Of the data that follows some records.
  bool is_damaged_ = false;
  std::shared_ptr<Block> block_;
  size_t filled_ = kBlockSize;
  std::vector<std::shared_ptr<Block>> earlier_;  ///< Oldest first. They are used again once no record holds them.
};

}  // namespace prof
