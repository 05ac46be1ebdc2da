#include "core/source/perf_data/record_splitter.h"

#include <linux/perf_event.h>

#include <utility>

namespace prof {

void RecordSplitter::start_block() {
  std::shared_ptr<Block> fresh;
  if (const auto free = std::ranges::find(earlier_, 1, &std::shared_ptr<Block>::use_count); free != earlier_.end()) {
    fresh = std::move(*free);
    earlier_.erase(free);
  } else {
    fresh = std::make_unique_for_overwrite<Block>();
  }
  std::ranges::copy(rest_, fresh->begin());
  filled_ = rest_.size();
  if (block_) earlier_.push_back(std::move(block_));
  block_ = std::move(fresh);
}

size_t RecordSplitter::add(absl::FunctionRef<size_t(std::span<uint8_t>)> fill) {
  if (is_damaged_) return 0;
  if (filled_ == kBlockSize) start_block();
  const size_t count = fill(std::span(*block_).subspan(filled_));
  filled_ += count;
  rest_ = Bytes(*block_).first(filled_).last(rest_.size() + count);
  return count;
}

HeldRecord RecordSplitter::next() {
  const size_t skipped = std::min<uint64_t>(to_skip_, rest_.size());
  rest_ = rest_.subspan(skipped);
  to_skip_ -= skipped;
  ByteReader reader(rest_);
  const auto header = reader.read<perf_event_header>();
  is_damaged_ = reader.ok() && header.size < sizeof header;
  if (!reader.ok() || is_damaged_ || header.size > rest_.size()) return {};
  if (header.type == kTracingDataRecord) to_skip_ = reader.u32();
  if (header.type == kAuxTraceRecord) to_skip_ = reader.u64();
  return {std::exchange(rest_, rest_.subspan(header.size)).first(header.size), block_};
}

}  // namespace prof
