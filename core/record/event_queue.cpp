#include "core/record/event_queue.h"

namespace prof {

Bytes EventQueue::keep(Bytes bytes) {
  constexpr size_t kBlockSize = 256 << 10;
  if (bytes.empty()) return {};
  auto& blocks = queued_.blocks;
  while (current_block_ < blocks.size() &&
         blocks[current_block_].capacity() - blocks[current_block_].size() < bytes.size()) {
    ++current_block_;
  }
  if (current_block_ == blocks.size()) blocks.emplace_back().reserve(std::max(kBlockSize, bytes.size()));
  std::vector<uint8_t>& block = blocks[current_block_];
  block.insert(block.end(), bytes.begin(), bytes.end());
  queued_.bytes += bytes.size();
  return Bytes(block).last(bytes.size());
}

void EventQueue::add(Event&& event) {
  const std::lock_guard lock(mutex_);
  if (const auto* sample = std::get_if<SampleEvent>(&event.what);
      sample != nullptr && queued_.bytes > limits_.keep_samples) {
    const auto [place, is_new] = losses_.try_emplace(sample->tid, queued_.events.size());
    if (is_new) queued_.events.push_back({event.time, LossEvent{sample->pid, sample->tid}});
    auto& loss = std::get<LossEvent>(queued_.events[place->second].what);
    loss.count += sample->count;
    loss.weight += sample->weight;
    return;
  }
  // From here on the id may be another program's.
  if (const auto* name = std::get_if<NameEvent>(&event.what)) losses_.erase(name->tid);
  if (const auto* birth = std::get_if<ForkEvent>(&event.what)) losses_.erase(birth->tid);
  if (Snapshot* snapshot = snapshot_of(event); snapshot != nullptr && queued_.bytes > limits_.keep_stacks) {
    snapshot->stack = snapshot->elsewhere = snapshot->capture = {};
    snapshot->is_dropped = true;
  }
  for_each_span(event, [&](Bytes& part) { part = keep(part); });
  queued_.bytes += sizeof event;
  queued_.events.push_back(std::move(event));
}

void EventQueue::add(CutRequest request) {
  const std::lock_guard lock(mutex_);
  queued_.requests.emplace_back(queued_.events.size(), std::move(request));
  losses_.clear();
}

size_t EventQueue::bytes() {
  const std::lock_guard lock(mutex_);
  return queued_.bytes;
}

void EventQueue::publish() {
  std::unique_lock lock(mutex_);
  is_published_ = true;
  lock.unlock();
  ready_.notify_one();
}

void EventQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  ready_.notify_one();
}

bool EventQueue::pop(EventBatch& batch) {
  constexpr size_t kBlocksKept = 16;
  batch.events.clear();
  batch.bytes = 0;
  batch.requests.clear();
  batch.blocks.resize(std::min(batch.blocks.size(), kBlocksKept));
  for (std::vector<uint8_t>& block : batch.blocks) block.clear();

  std::unique_lock lock(mutex_);
  ready_.wait(lock, [&] { return closed_ || is_published_; });
  is_published_ = false;
  std::swap(batch, queued_);
  losses_.clear();
  current_block_ = 0;
  return !closed_ || !batch.events.empty() || !batch.requests.empty();
}

}  // namespace prof
