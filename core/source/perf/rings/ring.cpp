#include "core/source/perf/rings/ring.h"

#include <bit>
#include <queue>

namespace prof {

uint64_t RecordView::word_at(size_t offset) const {
  // Records and the ring's size are multiples of 8, so an aligned word never wraps.
  return (offset < first_.size() ? ByteReader(first_, offset) : ByteReader(second_, offset - first_.size())).u64();
}

perf_event_header RecordView::header() const { return std::bit_cast<perf_event_header>(word_at(0)); }

Bytes RecordView::bytes(size_t offset, size_t size, std::vector<uint8_t>& spare) const {
  if (offset >= first_.size()) return slice(second_, offset - first_.size(), size);
  const Bytes head = slice(first_, offset, size);
  const Bytes rest = slice(second_, 0, size - head.size());
  if (rest.empty()) return head;
  spare.assign(head.begin(), head.end());
  spare.insert(spare.end(), rest.begin(), rest.end());
  return spare;
}

void Ring::refresh() {
  // Acquire, paired with the kernel's release of the head: the records before it are complete.
  head_ = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
}

RecordView Ring::at(uint64_t position) const {
  if (position >= head_) return {};
  const uint64_t offset = position & (data_.size() - 1);
  const uint64_t written = std::min<uint64_t>(head_ - position, data_.size());
  uint64_t size = ByteReader(data_, offset).read<perf_event_header>().size;
  if (size < sizeof(perf_event_header) || size > written) size = written;  // Corrupt: skip all there is.
  const Bytes first = slice(data_, offset, size);
  return RecordView(first, data_.first(size - first.size()));
}

std::optional<uint64_t> Ring::last_room_for(uint64_t size) const {
  const uint64_t last = tail_ + data_.size() - std::min<uint64_t>(size, data_.size());
  return __atomic_load_n(&control_->data_head, __ATOMIC_RELAXED) > last ? std::optional(last) : std::nullopt;
}

void Ring::pop(const RecordView& record) {
  tail_ += record.size();
  // Release, paired with the kernel's read of the tail: our reads of the record are done before it is overwritten.
  __atomic_store_n(&control_->data_tail, tail_, __ATOMIC_RELEASE);
}

void merge_rings(std::span<Ring> rings, absl::FunctionRef<Nanoseconds(const RecordView&)> time_of,
                 absl::FunctionRef<void(const RecordView&, size_t ring)> take) {
  Nanoseconds horizon = INT64_MIN;
  for (Ring& ring : rings) {
    ring.refresh();
    uint64_t position = ring.tail();
    for (RecordView record = ring.at(position); record.size() > 0; record = ring.at(position += record.size())) {
      horizon = std::max(horizon, time_of(record));
    }
  }

  using Front = std::pair<Nanoseconds, size_t>;
  std::priority_queue<Front, std::vector<Front>, std::greater<>> fronts;
  const auto offer = [&](size_t index) {
    const RecordView record = rings[index].at(rings[index].tail());
    if (record.size() > 0 && time_of(record) <= horizon) fronts.emplace(time_of(record), index);
  };
  for (size_t index = 0; index < rings.size(); ++index) {
    rings[index].refresh();
    offer(index);
  }
  while (!fronts.empty()) {
    const size_t index = fronts.top().second;
    fronts.pop();
    const RecordView record = rings[index].at(rings[index].tail());
    take(record, index);
    rings[index].pop(record);
    offer(index);
  }
}

}  // namespace prof
