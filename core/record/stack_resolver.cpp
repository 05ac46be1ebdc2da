#include "core/record/stack_resolver.h"

#include "core/process/procfs.h"
#include "core/source/thread_capture.h"

namespace prof {
namespace {

MemoryReader memory_of(int32_t pid, int32_t tid) {
  return [pid, tid](ProcessAddress address, std::span<uint8_t> out) {
    const size_t count = read_process_memory(tid, address, out);
    return count > 0 || tid == pid ? count : read_process_memory(pid, address, out);
  };
}

bool is_asleep_with(const SampleEvent& sample, Bytes stack) {
  ThreadCapture capture;
  return capture_blocked(sample.pid, sample.tid, stack.size(), capture) &&
         std::ranges::equal(capture.snapshot().stack, stack);
}

}  // namespace

void StackResolver::start_walk() {
  walk_.frames.clear();
  walk_.end = WalkEnd::kWhole;
  walk_.stitch = Stitch::kNone;
  stack_.join.reset();
  reader_ = nullptr;
}

WalkTarget StackResolver::target_of(const Process& process, int32_t tid, Nanoseconds time, const Snapshot& snapshot) {
  if (plan_.past) return {process.space, process.image, time, {}, &jit_, snapshot.chain};
  reader_ = jit_.reader_of(process, time, !snapshot.capture.empty());
  return {process.space, process.image, time, memory_of(process.pid, tid), &jit_, snapshot.chain, reader_};
}

const Walk& StackResolver::walk(const SampleEvent& sample, Nanoseconds time, Process& process) {
  start_walk();
  samples_ += sample.count;
  const auto* snapshot = std::get_if<Snapshot>(&sample.user);
  const auto is_in_program = [&] {
    const Registers registers = sampled_registers(*plan_.architecture, snapshot->registers, snapshot->register_mask);
    return process.space.find({registers.get(plan_.architecture->program_counter).value_or(0)}) != nullptr;
  };
  if (const auto* chain = std::get_if<KernelChain>(&sample.user)) {
    unwinder_.check_chain({process.space, process.image}, chain->addresses, walk_);
    if (chain->addresses.empty() && sample.in_kernel && chain->has_callers)
      walk_.end = WalkEnd::kWhole;  // The kernel's own thread.
  } else if (const auto* foreign = std::get_if<ForeignWalk>(&sample.user)) {
    follow(*foreign, process.space);
  } else if (snapshot != nullptr && (!sample.in_kernel || !process.in_exec || is_in_program())) {
    process.in_exec = false;
    follow(*snapshot, target_of(process, sample.tid, time, *snapshot), plan_.stitches ? &sample : nullptr);
  } else if (sample.kernel_frames.empty()) {
    // In the midst of exec or exit the kernel works for a thread that has no program, and its frames are all there is.
    walk_.end = WalkEnd::kUnread;
  }
  return walk_;
}

Walk& StackResolver::walk(const AllocationEvent& allocation, Nanoseconds time, Process& process) {
  start_walk();
  process.in_exec = false;
  follow(allocation.snapshot, target_of(process, allocation.tid, time, allocation.snapshot), nullptr);
  return walk_;
}

const Walk& StackResolver::walk(const WakeEvent& wake, const Snapshot& snapshot, Nanoseconds time, Process& process) {
  start_walk();
  if (process.in_exec) {
    walk_.end = WalkEnd::kUnread;
  } else {
    follow(snapshot, target_of(process, wake.waker.tid, time, snapshot), nullptr);
  }
  return walk_;
}

const Walk& StackResolver::walk_again(const Snapshot& snapshot, Nanoseconds time, const AddressSpace& space,
                                      uint32_t image) {
  start_walk();
  follow(snapshot, {space, image, time, {}, &jit_, snapshot.chain}, nullptr);
  return walk_;
}

void StackResolver::follow(const ForeignWalk& foreign, const AddressSpace& space) {
  walk_.end = foreign.end;
  for (ByteReader addresses(foreign.addresses); addresses.remaining() > 0;) {
    const ProcessAddress address{addresses.u64()};
    const Mapping* mapping = space.find(address);
    if (mapping == nullptr && !walk_.frames.empty()) {
      walk_.end = WalkEnd::kBadReturnAddress;
      return;
    }
    // The other unwinder has taken one off every return address, and that may lead into the function before.
    const bool is_planted = !walk_.frames.empty() && unwinder_.is_planted(mapping, address + 1);
    walk_.frames.push_back({.pc = is_planted ? address + 1 : address, .mapping = mapping});
  }
}

void StackResolver::follow(const Snapshot& snapshot, const WalkTarget& target, const SampleEvent* sample) {
  const Architecture& cpu = *plan_.architecture;
  const Registers registers = sampled_registers(cpu, snapshot.registers, snapshot.register_mask);
  if (snapshot.is_32_bit || snapshot.is_dropped) {
    const ProcessAddress pc{registers.get(cpu.program_counter).value_or(0)};
    walk_.frames.push_back({.pc = pc, .mapping = target.space.find(pc)});
    walk_.end = snapshot.is_dropped ? WalkEnd::kOverload : WalkEnd::kUnsupportedAbi;
    return;
  }
  const StackMemory memory({registers.get(cpu.stack_pointer).value_or(0)}, snapshot.stack, snapshot.is_full,
                           snapshot.elsewhere);
  unwinder_.walk(target, registers, memory, walk_);
  if (listeners_.on_cut && walk_.end == WalkEnd::kSnapshotEnded) listeners_.on_cut(snapshot.stack.size());
  if (sample != nullptr && !listeners_.on_cut) stitch(*sample, snapshot, {target, registers, memory, sample->tid});
  const bool has_met_new_code =
      reader_ != nullptr && reader_->weave({snapshot.capture, registers, memory, target.time}, walk_);
  if (has_met_new_code && listeners_.pacing != nullptr) listeners_.pacing->note_young_runtime(target.time);
}

void StackResolver::stitch(const SampleEvent& sample, const Snapshot& snapshot, Stitcher::Sample walked) {
  if (Stitcher::is_cut(walk_) && listeners_.pacing != nullptr)
    listeners_.pacing->note_cut_walk(walked.target.time, samples_,
                                     walk_.end == WalkEnd::kSnapshotEnded || snapshot.stack.empty());
  if (sample.count == 0) walked.is_still_asleep = [&] { return is_asleep_with(sample, snapshot.stack); };
  stack_.join = stitcher_.take(walked, walk_);
}

void StackResolver::note_use(const Module* module) {
  const size_t place = module == nullptr ? 0 : module->id + 1;
  if (place >= is_used_.size()) is_used_.resize(place + 1);
  if (is_used_[place]) return;
  is_used_[place] = true;
  if (listeners_.on_first_use) listeners_.on_first_use(module);
}

const RawStack& StackResolver::stack(Bytes kernel_frames, uint32_t image) {
  std::vector<RawFrame>& frames = stack_.frames;
  frames.clear();
  for (ByteReader reader(kernel_frames); reader.remaining() >= sizeof(uint64_t);)
    frames.push_back({.address = reader.u64() - (frames.empty() ? 0 : 1), .kind = RawFrame::Kind::kKernel});
  if (!frames.empty()) note_use(nullptr);
  stack_.end = walk_.end;
  stack_.stitch = walk_.stitch;
  stack_.seam = walk_.stitch == Stitch::kNone ? 0 : frames.size() + walk_.seam;
  stack_.has_generated_code = false;
  for (const Frame& frame : walk_.frames) {
    if (frame.managed != 0) {
      stack_.has_generated_code = true;
      frames.push_back({.address = frame.managed, .kind = RawFrame::Kind::kManaged});
    } else if (frame.is_generated() || frame.is_interpreted) {  // The interpreter's name is not the function's.
      stack_.has_generated_code = true;
      frames.push_back({frame.address().value, image, RawFrame::Kind::kAnonymous});
    } else {
      note_use(frame.mapping->module);
      frames.push_back({frame.mapping->to_elf(frame.address()).value, frame.mapping->module->id});
    }
  }
  return stack_;
}

const RawStack& StackResolver::kernel_stack(const SampleEvent& sample) {
  start_walk();
  const bool has_user_part = sample.pid == 0 && std::holds_alternative<Snapshot>(sample.user);
  if (has_user_part || sample.kernel_frames.empty()) walk_.end = WalkEnd::kUnread;
  return stack(sample.kernel_frames, 0);
}

void StackResolver::release(std::span<const std::shared_ptr<const Module>> modules) {
  for (const std::shared_ptr<const Module>& module : modules) unwinder_.forget_module(module->id);
  unwinder_.trim();
}

}  // namespace prof
