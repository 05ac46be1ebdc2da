#include "core/source/perf/records/stack_trimmer.h"

#include "core/process/procfs.h"
#include "core/source/thread_capture.h"

namespace prof {

void StackTrimmer::trim(const SampleEvent& sample, Snapshot& snapshot) {
  constexpr int kWorthAsking = 16;
  constexpr uint64_t kMargin = 64;  // The dynamic loader may move the stack pointer up past its own arguments.
  Known& known = threads_[sample.tid];
  if (known.samples < kWorthAsking && ++known.samples == kWorthAsking)
    known.top = sample.tid == sample.pid ? first_stack_pointer(sample.pid) : thread_record_of(sample.tid);
  const uint64_t used = known.top - ByteReader(snapshot.registers, stack_pointer_word_ * sizeof(uint64_t)).u64();
  if (known.top == 0 || used >= snapshot.stack.size() || used + kMargin >= snapshot.stack.size()) return;
  snapshot.stack = snapshot.stack.first(used + kMargin);
  snapshot.is_full = false;
}

// A thread that execs, or is sampled on its way out, leaves an entry behind.
void StackTrimmer::apply(Event& event) {
  constexpr size_t kMostThreads = 1 << 16;
  if (auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (Snapshot* snapshot = snapshot_of(event); snapshot != nullptr && sample->tid > 0) trim(*sample, *snapshot);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    threads_.erase(name->pid);
  } else if (const auto* birth = std::get_if<ForkEvent>(&event.what)) {
    threads_.erase(birth->tid);
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    threads_.erase(exit->tid);
  }
  if (std::holds_alternative<LossEvent>(event.what) || threads_.size() > kMostThreads) threads_.clear();
}

}  // namespace prof
