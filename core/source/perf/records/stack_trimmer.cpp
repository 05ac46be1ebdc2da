#include "core/source/perf/records/stack_trimmer.h"

#include "core/process/procfs.h"

namespace prof {

void StackTrimmer::trim(int32_t pid, Snapshot& snapshot) {
  constexpr int kWorthAsking = 16;
  constexpr uint64_t kMargin = 64;  // The dynamic loader may move the stack pointer up past its own arguments.
  Known& known = processes_[pid];
  if (known.samples < kWorthAsking && ++known.samples == kWorthAsking)
    known.first_stack_pointer = first_stack_pointer(pid);
  const uint64_t used =
      known.first_stack_pointer - ByteReader(snapshot.registers, stack_pointer_word_ * sizeof(uint64_t)).u64();
  if (used >= snapshot.stack.size() || used + kMargin >= snapshot.stack.size()) return;
  snapshot.stack = snapshot.stack.first(used + kMargin);
  snapshot.is_full = false;
}

void StackTrimmer::apply(Event& event) {
  if (auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (Snapshot* snapshot = snapshot_of(event); snapshot != nullptr && sample->tid == sample->pid)
      trim(sample->pid, *snapshot);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    processes_.erase(name->pid);
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    processes_.erase(exit->tid);
  } else if (std::holds_alternative<LossEvent>(event.what)) {
    processes_.clear();
  }
}

}  // namespace prof
