#include "core/record/event_queue.h"

namespace prof {
namespace {

constexpr size_t kBlockSize = 256 << 10;

constexpr size_t kLargeBatch = 1 << 20;

/// Whether dealing with the event means looking at the live process.
bool is_urgent(const Event& event) {
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (sample->block) return false;
    // A thread's snapshot often runs on into whatever lies above its stack, so being full tells little there.
    return (sample->stack_is_full && sample->tid == sample->pid) ||
           (sample->stack.empty() && sample->callers.empty() && !sample->registers.empty());
  }
  const auto* map = std::get_if<MapEvent>(&event.what);
  return map != nullptr ? map->mapping.elf() == nullptr : std::holds_alternative<LossEvent>(event.what);
}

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
  is_urgent_ |= is_urgent(event);
  if (auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (queued_.bytes > limits_.keep_samples && !sample->block) {
      const auto [place, is_new] = losses_.try_emplace(sample->tid, queued_.events.size());
      if (is_new) queued_.events.push_back({event.time, LossEvent{sample->pid, sample->tid}});
      auto& loss = std::get<LossEvent>(queued_.events[place->second].what);
      loss.count += sample->count;
      loss.weight += sample->weight;
      return;
    }
    sample->stack_dropped = queued_.bytes > limits_.keep_stacks;
    sample->stack = sample->stack_dropped ? Bytes{} : keep(sample->stack);
    sample->registers = keep(sample->registers);
    sample->kernel_frames = keep(sample->kernel_frames);
    sample->chain = keep(sample->chain);
    sample->callers = keep(sample->callers);
  } else {
    last_change_ = event.time;
    // From here on the id may be another program's.
    if (const auto* name = std::get_if<NameEvent>(&event.what)) losses_.erase(name->tid);
    if (const auto* birth = std::get_if<ForkEvent>(&event.what)) losses_.erase(birth->tid);
  }
  queued_.bytes += sizeof event;
  queued_.events.push_back(std::move(event));
}

bool EventQueue::has_room() {
  const std::lock_guard lock(mutex_);
  return queued_.bytes < limits_.keep_stacks / 8;
}

void EventQueue::mark(Nanoseconds time) {
  const std::lock_guard lock(mutex_);
  queued_.mark = time;
  is_published_ = true;
  ready_.notify_one();
}

bool EventQueue::publish(bool at_once) {
  std::unique_lock lock(mutex_);
  if (queued_.events.empty() || (!at_once && !is_urgent_ && queued_.bytes < kLargeBatch)) return false;
  is_published_ = true;
  lock.unlock();
  ready_.notify_one();
  return true;
}

void EventQueue::nudge() {
  const std::lock_guard lock(mutex_);
  if (!queued_.events.empty()) return;
  is_published_ = true;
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
  batch.mark = 0;
  batch.blocks.resize(std::min(batch.blocks.size(), kBlocksKept));
  for (std::vector<uint8_t>& block : batch.blocks) block.clear();

  std::unique_lock lock(mutex_);
  ready_.wait(lock, [&] { return closed_ || is_published_; });
  is_published_ = is_urgent_ = false;
  std::swap(batch, queued_);
  losses_.clear();
  current_block_ = 0;
  return !closed_ || !batch.events.empty() || batch.mark != 0;
}

}  // namespace prof
