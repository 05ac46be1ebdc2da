#include "core/recorder/event_queue.h"

namespace prof {
namespace {

constexpr size_t kBlockSize = 256 << 10;

}  // namespace

Bytes EventQueue::keep(Bytes bytes) {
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

void EventQueue::take(Event&& event) {
  const std::lock_guard lock(mutex_);
  if (auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (queued_.bytes > limits_.keep_samples) {
      auto* loss = std::get_if<LossEvent>(&queued_.events.back().what);
      if (loss == nullptr) loss = &queued_.events.emplace_back(event.time).what.emplace<LossEvent>(sample->pid);
      ++loss->count;
      loss->weight += sample->weight;
      return;
    }
    sample->stack_dropped = queued_.bytes > limits_.keep_stacks;
    sample->stack = sample->stack_dropped ? Bytes{} : keep(sample->stack);
    sample->registers = keep(sample->registers);
    sample->kernel_frames = keep(sample->kernel_frames);
  }
  queued_.bytes += sizeof event;
  queued_.events.push_back(std::move(event));
}

void EventQueue::publish() {
  std::unique_lock lock(mutex_);
  if (queued_.events.empty()) return;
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
  batch.blocks.resize(std::min(batch.blocks.size(), kBlocksKept));
  for (std::vector<uint8_t>& block : batch.blocks) block.clear();

  std::unique_lock lock(mutex_);
  ready_.wait(lock, [&] { return closed_ || !queued_.events.empty(); });
  std::swap(batch, queued_);
  current_block_ = 0;
  return !batch.events.empty();
}

}  // namespace prof
