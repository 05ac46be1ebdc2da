#include "core/source/perf/records/wake_decoder.h"

namespace prof {

std::optional<Event> WakeDecoder::decode(const RecordView& record) {
  constexpr size_t kMostThreads = 1 << 18;
  constexpr uint8_t kInInterrupt = 0x48;
  constexpr uint8_t kInSoftInterrupt = 0x10;
  std::optional<Event> event = decoder_.decode(record);
  auto* waker = event ? std::get_if<SampleEvent>(&event->what) : nullptr;
  if (waker == nullptr) return std::nullopt;
  const size_t chain = decoder_.payload_offset();
  const size_t start = chain + (1 + std::min(record.word_at(chain), record.size())) * kWord + sizeof(uint32_t);
  // Every tracepoint's record starts with its id, its flags, and the running thread.
  const Bytes raw = record.bytes(start, tracepoints_.woken_offset + sizeof(int32_t), spare_);
  WakeEvent wake{ByteReader(raw, tracepoints_.woken_offset).read<int32_t>(), *waker};
  if (tracepoints_.switching) {
    if (own_tids_.size() > kMostThreads) own_tids_.clear();
    own_tids_[ByteReader(raw, 4).read<int32_t>()] = waker->tid;
    const auto own = own_tids_.find(wake.woken);
    wake.woken = own == own_tids_.end() ? 0 : own->second;
  }
  if (ByteReader(raw).read<uint16_t>() != tracepoints_.waking || wake.woken <= 0) return std::nullopt;
  const uint8_t flags = ByteReader(raw, 2).u8();
  if ((flags & kInSoftInterrupt) != 0) wake.context = WakeEvent::Context::kSoftInterrupt;
  if ((flags & kInInterrupt) != 0) wake.context = WakeEvent::Context::kInterrupt;
  wake.waker.count = wake.waker.weight = 0;
  if (waker->kernel_frames.empty()) wake.waker.user = {};
  return Event{event->time, wake};
}

}  // namespace prof
