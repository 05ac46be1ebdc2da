#include "core/record/collector.h"

#include "core/process/procfs.h"
#include "core/source/thread_capture.h"

namespace prof {

namespace {

Registers registers_of(const SampleEvent& sample, const Architecture& architecture) {
  return sampled_registers(architecture, sample.registers, sample.register_mask);
}

void add_gap(Recording& recording, uint32_t thread, const Accounts::Gap& gap, int64_t period) {
  const int64_t count = (gap.weight + period / 2) / period;
  const int64_t lost = (gap.lost + period / 2) / period;
  if (gap.lost > 0) recording.add({.thread = thread, .end = WalkEnd::kLost}, lost, gap.lost);
  if (gap.weight > gap.lost)
    recording.add({.thread = thread, .end = WalkEnd::kUnsampled}, count - lost, gap.weight - gap.lost);
}

StackMemory stack_of(const SampleEvent& sample, const Registers& registers, const Architecture& architecture) {
  return {{registers.get(architecture.stack_pointer).value_or(0)}, sample.stack, sample.stack_is_full};
}

bool is_asleep_with(const SampleEvent& sample) {
  ThreadCapture capture;
  return capture_blocked(sample.pid, sample.tid, sample.stack.size(), capture) &&
         std::ranges::equal(capture.as_sample(sample.pid, sample.tid).stack, sample.stack);
}

}  // namespace

Collector::Collector(const Architecture& architecture, ModuleTable& modules, JitWatcher& jit, Options options)
    : architecture_(architecture),
      modules_(modules),
      jit_(jit),
      options_(std::move(options)),
      processes_(modules, options_.is_live),
      unwinder_(architecture) {}

void Collector::add_root(int32_t pid, bool is_running) {
  accounts_.add_root(pid, is_running ? processes_.get(pid).name : "");
  if (is_running) jit_.on_found(processes_.get(pid));
}

void Collector::take(std::span<const Event> events) {
  jit_.poll();

  for (const Event& event : events) {
    if (const auto* next = &event == &events.back() ? nullptr : std::get_if<SampleEvent>(&(&event + 1)->what)) {
      prefetch_stack(next->registers);
      prefetch_stack(next->stack);
    }
    std::visit([&](const auto& what) { handle(what, event.time); }, event.what);
  }
  review_.revise(recording_, stitcher_.statistics());
}

void Collector::handle(const MapEvent& mapping, Nanoseconds /*time*/) {
  processes_.apply(mapping);
  jit_.on_mapping(processes_.get(mapping.pid), mapping);
}

void Collector::handle(const ForkEvent& fork, Nanoseconds time) {
  processes_.apply(fork);
  if (fork.pid != fork.parent_pid) jit_.on_fork(processes_.get(fork.pid), processes_.get(fork.parent_pid), time);
  wait_stacks_.forget(fork.tid);
  accounts_.on_fork(fork.pid, fork.parent_pid);
}

void Collector::forget_threads(const Process& process) {
  for (const auto& [tid, thread] : process.threads) {
    stitcher_.forget_thread(tid);
    wait_stacks_.forget(tid);
  }
}

void Collector::handle(const NameEvent& name, Nanoseconds time) {
  if (const auto old = processes_.all().find(name.pid); name.is_exec && old != processes_.all().end()) {
    unwinder_.forget_image(old->second.image);
    forget_threads(old->second);
    if (options_.heap != nullptr) options_.heap->ledger().end_process(name.pid, time);
  }
  processes_.apply(name);
  if (name.is_exec) jit_.on_exec(processes_.get(name.pid), time);
  if (name.tid == name.pid) accounts_.rename(name.pid, name.name);
}

void Collector::handle(const ExitEvent& exit, Nanoseconds time) {
  if (!is_paused_) progress_.tasks_ended.fetch_add(1, std::memory_order_relaxed);
  stitcher_.forget_thread(exit.tid);
  wait_stacks_.forget(exit.tid);
  if (const auto process = processes_.all().find(exit.pid);
      exit.tid == ExitEvent::kAllThreads && process != processes_.all().end()) {
    forget_threads(process->second);
  }
  if (const std::optional<uint32_t> image = processes_.apply(exit)) {
    unwinder_.forget_image(*image);
    jit_.on_exit(exit.pid);
    if (options_.heap != nullptr) options_.heap->ledger().end_process(exit.pid, time);
    accounts_.on_exit(exit.pid);
  }
}

void Collector::handle(const LossEvent& loss, Nanoseconds /*time*/) {
  if (loss.any_record) processes_.mark_all_stale();
  accounts_.add_doubt(loss.most - loss.weight);
  if (loss.count == 0 && loss.tid == 0) return;
  accounts_.add_sampled(loss.pid, loss.weight);
  wait_stacks_.lose_sample(loss.tid);
  if (is_paused_ || loss.count == 0) return;
  const auto known = processes_.all().find(loss.pid);
  const std::string* name =
      known != processes_.all().end() ? &known->second.name : processes_.name_after_exit(loss.tid);
  if (name == nullptr) name = loss.pid > 0 ? &processes_.get(loss.pid).name : &name_of_root(loss.pid);
  recording_.add({.thread = label_of_process(std::max(loss.pid, 0), *name), .end = WalkEnd::kLost}, loss.count,
                 loss.weight);
  progress_.lost.fetch_add(loss.count, std::memory_order_relaxed);
}

uint32_t Collector::label_of_process(int32_t pid, const std::string& name) {
  const auto [thread, is_new] = remark_threads_.try_emplace({pid, name});
  if (is_new) thread->second = recording_.add_thread({.pid = pid, .process_name = name});
  return thread->second;
}

int64_t Collector::account_for(const std::map<int32_t, int64_t>& totals, int64_t period) {
  const Accounts::Balance balance = accounts_.settle(totals, period);
  if (is_paused_) return 0;
  for (const Accounts::Gap& gap : balance.gaps) add_gap(recording_, label_of_process(gap.pid, gap.name), gap, period);
  return balance.counted;
}

Recording Collector::preview(const std::map<int32_t, int64_t>& totals, int64_t period, int64_t& counted) const {
  Recording copy = recording_;
  const Accounts::Balance balance = is_paused_ ? Accounts::Balance{} : Accounts(accounts_).settle(totals, period);
  for (const Accounts::Gap& gap : balance.gaps)
    add_gap(copy, copy.add_thread({.pid = gap.pid, .process_name = gap.name}), gap, period);
  counted = balance.counted;
  return copy;
}

uint32_t Collector::label_of(const Process& process, int32_t tid, Process::Thread& thread) {
  if (!thread.label) thread.label = recording_.add_thread({process.pid, tid, process.name, thread.name});
  return *thread.label;
}

void Collector::handle(const WaitEvent& wait, Nanoseconds time) {
  if (!processes_.all().contains(wait.pid)) return;
  if (wait.has_stack) wait_stacks_.remember(wait.tid, wait.kind);
  if (is_paused_) return;
  Process& process = processes_.get(wait.pid);
  const std::optional<uint32_t> stack = wait_stacks_.find(wait);
  Recording::Key key = stack ? review_.first_key(recording_, *stack)
                             : Recording::Key{.end = wait.is_lost ? WalkEnd::kLost : WalkEnd::kUnread};
  key.thread = label_of(process, wait.tid, processes_.thread(process, wait.tid));
  key.is_waiting = true;
  const uint32_t tally = recording_.add(key, wait.count, wait.weight);
  if (stack) review_.add_like(recording_, tally, key, *stack, stitcher_.statistics());
  if (stack && !recording_.times_of(*stack).empty() && (wait.count > 0 || recording_.times_of(tally).empty()))
    recording_.add_time(tally, time);
}

void Collector::take_callers(const SampleEvent& sample, const Process& process) {
  walk_.end = sample.callers_end;
  for (ByteReader addresses(sample.callers); addresses.remaining() > 0;) {
    const ProcessAddress address{addresses.u64()};
    const Mapping* mapping = process.space.find(address);
    if (mapping == nullptr && !walk_.frames.empty()) {
      walk_.end = WalkEnd::kBadReturnAddress;
      return;
    }
    // The other unwinder has taken one off every return address, and that may lead into the function before.
    const bool is_planted = !walk_.frames.empty() && unwinder_.is_planted(mapping, address + 1);
    walk_.frames.push_back({.pc = is_planted ? address + 1 : address, .mapping = mapping});
  }
}

const Walk& Collector::try_walk(const SampleEvent& sample) {
  walk_user_stack(sample, now(), processes_.get(sample.pid));
  return walk_;
}

void Collector::walk_user_stack(const SampleEvent& sample, Nanoseconds time, Process& process) {
  const Registers registers = registers_of(sample, architecture_);
  const ProcessAddress pc{registers.get(architecture_.program_counter).value_or(0)};
  const Mapping* mapping = process.space.find(pc);
  walk_.frames.clear();
  walk_.end = WalkEnd::kWhole;
  walk_.stitch = Stitch::kNone;
  walk_.seam = 0;
  join_.reset();
  if (sample.has_only_chains) {
    unwinder_.check_chain({process.space, process.image}, sample.chain, walk_);
    if (sample.chain.empty() && sample.in_kernel && !sample.is_chain_missing)
      walk_.end = WalkEnd::kWhole;  // The kernel's own thread.
    return;
  }
  // In the midst of exec or exit the kernel works for a thread that has no program, and its frames are all there is.
  if (sample.abi == SampleEvent::Abi::kNone || (sample.in_kernel && process.in_exec && mapping == nullptr)) {
    if (sample.kernel_frames.empty()) walk_.end = WalkEnd::kUnread;
    return;
  }
  process.in_exec = false;
  if (!sample.callers.empty()) return take_callers(sample, process);
  if (sample.abi == SampleEvent::Abi::k32Bit || sample.stack_dropped) {
    walk_.frames.push_back({.pc = pc, .mapping = mapping});
    walk_.end = sample.stack_dropped ? WalkEnd::kOverload : WalkEnd::kUnsupportedAbi;
    return;
  }
  const auto live_memory = [&sample](ProcessAddress address, std::span<uint8_t> out) {
    const int32_t tid = sample.tid;
    const int32_t pid = sample.pid;
    const size_t count = read_process_memory(tid, address, out);
    return count > 0 || tid == pid ? count : read_process_memory(pid, address, out);
  };
  const WalkTarget target{process.space, process.image, time, options_.is_live ? live_memory : MemoryReader{},
                          &jit_,         sample.chain};
  const StackMemory memory = stack_of(sample, registers, architecture_);
  unwinder_.walk(target, registers, memory, walk_);
  if (options_.stitch && !sample.block) stitch(sample, {target, registers, memory, sample.tid});
}

void Collector::stitch(const SampleEvent& sample, Stitcher::Sample walked) {
  const bool is_cut = Stitcher::is_cut(walk_);
  const bool is_foreseeable = walk_.end == WalkEnd::kSnapshotEnded || sample.stack.empty();
  if (sample.count == 0) walked.is_still_asleep = [&] { return is_asleep_with(sample); };
  join_ = stitcher_.take(walked, walk_);
  if (!is_cut) return;
  const Nanoseconds time = walked.target.time;
  if (!is_foreseeable) progress_.needed_process.store(time, std::memory_order_relaxed);
  // Haste is costly, and one such sample alone does not foretell another.
  constexpr int64_t kSamplesInARun = 20;
  const int64_t number = progress_.samples.load(std::memory_order_relaxed);
  if (number - std::exchange(last_in_need_, number) < kSamplesInARun)
    progress_.needed_haste.store(time, std::memory_order_relaxed);
}

void Collector::add_kernel_frames(Bytes addresses) {
  for (ByteReader reader(addresses); reader.remaining() >= sizeof(uint64_t);) {
    stack_.push_back({.address = reader.u64() - (stack_.empty() ? 0 : 1), .kind = RawFrame::Kind::kKernel});
  }
  if (!stack_.empty() && !std::exchange(used_kernel_, true) && options_.on_first_use) options_.on_first_use(nullptr);
}

RawFrame Collector::raw_frame(const Frame& frame, uint32_t image) {
  const Module* module = frame.mapping == nullptr ? nullptr : frame.mapping->module;
  if (module == nullptr) return {frame.address().value, image, RawFrame::Kind::kAnonymous};
  if (module->id >= used_modules_.size()) used_modules_.resize(module->id + 1);
  if (!used_modules_[module->id]) {
    used_modules_[module->id] = true;
    if (options_.on_first_use) options_.on_first_use(module);
  }
  return {frame.mapping->to_elf(frame.address()).value, module->id, RawFrame::Kind::kFile};
}

uint32_t Collector::record_walk(const SampleEvent& sample, Nanoseconds time, uint32_t thread, uint32_t image) {
  stack_.clear();
  add_kernel_frames(sample.kernel_frames);
  const uint32_t seam = walk_.stitch == Stitch::kNone ? 0 : walk_.seam + static_cast<uint32_t>(stack_.size());
  for (const Frame& frame : walk_.frames) stack_.push_back(raw_frame(frame, image));
  const Recording::Key key{recording_.add_stack(stack_), thread, seam, walk_.end, walk_.stitch};
  const uint32_t tally = walk_.stitch == Stitch::kNone ? recording_.add(key, sample.count, sample.weight)
                                                       : review_.add(recording_, {key, sample.count, sample.weight},
                                                                     *join_, stitcher_.statistics());
  const bool is_timed = sample.count > 0 || recording_.times_of(tally).empty();
  if (is_timed && std::ranges::any_of(walk_.frames, &Frame::is_generated)) recording_.add_time(tally, time);
  return tally;
}

bool Collector::defer(const SampleEvent& sample, Nanoseconds time, uint32_t thread, const Process& process) {
  constexpr size_t kMostDeferredBytes = 32 << 20;
  if (walk_.end != WalkEnd::kUnknownCode || deferred_bytes_ > kMostDeferredBytes || options_.has_waits ||
      !options_.is_live || !sample.callers.empty())
    return false;
  Deferred& held = deferred_.emplace_back(Deferred{sample, {}, time, thread, process.image, process.space, walk_});
  held.bytes.reserve(sample.chain.size() + sample.kernel_frames.size() + sample.registers.size() + sample.stack.size());
  for (Bytes* part : {&held.sample.chain, &held.sample.kernel_frames, &held.sample.registers, &held.sample.stack}) {
    held.bytes.insert(held.bytes.end(), part->begin(), part->end());
    *part = Bytes(held.bytes).last(part->size());
  }
  for (Frame& frame : held.first_walk.frames) frame.mapping = held.space.find(frame.address());
  deferred_bytes_ += held.bytes.size() + held.space.mappings().size() * sizeof(Mapping);
  return true;
}

void Collector::retry_deferred() {
  for (; !deferred_.empty(); deferred_.pop_front()) {
    Deferred& held = deferred_.front();
    const Registers registers = registers_of(held.sample, architecture_);
    unwinder_.walk({held.space, held.image, held.time, {}, &jit_, held.sample.chain}, registers,
                   stack_of(held.sample, registers, architecture_), walk_);
    // The first walk could read the code, so it stands unless a record carries this one past its end.
    const size_t stop = held.first_walk.frames.size() - 1;
    const bool is_better = walk_.frames.size() > stop + 1 && walk_.frames[stop].rule->origin == Rule::Origin::kTable;
    if (!is_better) walk_ = std::move(held.first_walk);
    record_walk(held.sample, held.time, held.thread, held.image);
  }
  deferred_bytes_ = 0;
}

void Collector::record_allocation(const SampleEvent& sample, Nanoseconds time, const Process& process,
                                  const std::string& thread) {
  if (!options_.heap->trim(walk_, sample.pid, *sample.block)) return;
  stack_.clear();
  for (const Frame& frame : walk_.frames) stack_.push_back(raw_frame(frame, process.image));
  options_.heap->add(sample, time, {sample.pid, sample.tid, process.name, thread}, stack_, walk_);
}

// The kernel gives a pid of -1 once a thread has been reaped, and 0 for a process in another PID namespace.
bool Collector::record_without_process(const SampleEvent& sample) {
  const std::string* exited = sample.in_kernel ? processes_.name_after_exit(sample.tid) : nullptr;
  if (sample.pid > 0 && exited == nullptr) return false;
  if (sample.count == 0) return true;
  const std::string name = sample.pid < 0 ? "[exiting]" : sample.pid == 0 ? "[outside]" : *exited;
  stack_.clear();
  add_kernel_frames(sample.kernel_frames);
  const bool has_user_part = sample.pid == 0 && sample.abi != SampleEvent::Abi::kNone;
  const WalkEnd end = has_user_part || stack_.empty() ? WalkEnd::kUnread : WalkEnd::kWhole;
  recording_.add({recording_.add_stack(stack_), label_of_process(std::max(sample.pid, 0), name), 0, end}, sample.count,
                 sample.weight);
  return true;
}

void Collector::handle(const SampleEvent& sample, Nanoseconds time) {
  if (!sample.block) accounts_.add_sampled(sample.pid, sample.weight);
  if (is_paused_ && !options_.has_waits) return;
  if (is_paused_ && sample.weight != 0) {  // It may still be the stack of a wait that lasts beyond the pause.
    SampleEvent position = sample;
    position.count = position.weight = 0;
    handle(position, time);
    return wait_stacks_.remember(sample.tid, WaitEvent::kPreempted);
  }
  if (record_without_process(sample)) return;
  Process& process = processes_.get(sample.pid);
  Process::Thread& thread = processes_.thread(process, sample.tid);
  walk_user_stack(sample, time, process);
  const bool has_generated_code = std::ranges::any_of(walk_.frames, &Frame::is_generated);
  jit_.on_sample(process, has_generated_code);
  if (has_generated_code) progress_.needed_process.store(time, std::memory_order_relaxed);
  if (sample.block) return record_allocation(sample, time, process, thread.name);

  const uint32_t label = label_of(process, sample.tid, thread);
  if (!defer(sample, time, label, process)) {
    const uint32_t tally = record_walk(sample, time, label, process.image);
    if (options_.has_waits) wait_stacks_.note_sample(sample.tid, tally);
    if (sample.count > 0) wait_stacks_.remember(sample.tid, WaitEvent::kPreempted);
  }

  progress_.samples.fetch_add(sample.count, std::memory_order_relaxed);
  if (walk_.end == WalkEnd::kWhole && (!join_ || stitcher_.statistics().supports(*join_)))
    progress_.whole.fetch_add(sample.count, std::memory_order_relaxed);
}

}  // namespace prof
