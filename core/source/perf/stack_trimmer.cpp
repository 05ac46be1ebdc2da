#include "core/source/perf/stack_trimmer.h"

#include "core/process/procfs.h"

namespace prof {

void StackTrimmer::trim(SampleEvent& sample) {
  constexpr int kWorthAsking = 16;
  constexpr uint64_t kMargin = 64;  // The dynamic loader may move the stack pointer up past its own arguments.
  Known& known = processes_[sample.pid];
  if (known.samples < kWorthAsking && ++known.samples == kWorthAsking)
    known.first_stack_pointer = first_stack_pointer(sample.pid);
  const uint64_t used =
      known.first_stack_pointer - ByteReader(sample.registers, stack_pointer_word_ * sizeof(uint64_t)).u64();
  if (used >= sample.stack.size() || used + kMargin >= sample.stack.size()) return;
  sample.stack = sample.stack.first(used + kMargin);
  sample.stack_is_full = false;
}

void StackTrimmer::apply(Event& event) {
  if (auto* sample = std::get_if<SampleEvent>(&event.what)) {
    if (sample->tid == sample->pid) trim(*sample);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    processes_.erase(name->pid);
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    processes_.erase(exit->tid);
  } else if (std::holds_alternative<LossEvent>(event.what)) {
    processes_.clear();
  }
}

}  // namespace prof
