#include "core/record/process_tracker.h"

#include <absl/container/flat_hash_set.h>

namespace prof {

ProcessTracker::ProcessTracker(const Plan& plan, ModuleTable& modules, JitSwitches& switches, Warnings& warnings)
    : modules_(modules),
      jit_(switches, warnings, plan.past),
      table_(modules, plan.past ? ProcessTable::OnListed{} : std::bind_front(&JitCode::on_listed, &jit_)) {}

void ProcessTracker::poll() {
  released_.clear();
  jit_.poll();
}

void ProcessTracker::take(const MapEvent& mapping) {
  table_.apply(mapping);
  jit_.on_mapping(table_.get(mapping.pid), mapping);
}

void ProcessTracker::take(const ForkEvent& fork, Nanoseconds time) {
  table_.apply(fork);
  if (fork.pid != fork.parent_pid) jit_.on_fork(table_.get(fork.pid), table_.get(fork.parent_pid), time);
}

ProcessTracker::Ending ProcessTracker::ending_of(int32_t pid) const {
  const auto known = table_.all().find(pid);
  if (known == table_.all().end()) return {};
  Ending ending{.image = known->second.image};
  for (const auto& [tid, name] : known->second.threads) ending.tids.push_back(tid);
  return ending;
}

ProcessTracker::Ending ProcessTracker::take(const NameEvent& name, Nanoseconds time) {
  Ending ending = name.is_exec ? ending_of(name.pid) : Ending{};
  table_.apply(name);
  if (name.is_exec) jit_.on_exec(table_.get(name.pid), time);
  return ending;
}

ProcessTracker::Ending ProcessTracker::take(const ExitEvent& exit) {
  Ending ending = exit.tid == ExitEvent::kAllThreads ? ending_of(exit.pid) : Ending{{exit.tid}};
  if (const auto known = table_.all().find(exit.pid); known != table_.all().end()) {
    if (Reading* reading = jit_.reading_of(known->second)) reading->forget_thread(exit.tid);
  }
  ending.image = table_.apply(exit);
  if (ending.image) jit_.on_exit(exit.pid);
  return ending;
}

Thread ProcessTracker::thread_of(Process& process, int32_t tid, Nanoseconds time) {
  Thread thread{process.pid, tid, process.name, table_.name_of_thread(process, tid)};
  Reading* reading = jit_.reading_of(process);
  const std::string_view full_name = reading == nullptr ? "" : reading->name_of_thread(tid, thread.name, time);
  if (full_name != thread.name) thread.full_name = full_name;
  return thread;
}

// The kernel gives a pid of -1 once a thread has been reaped, and 0 for a process in another PID namespace.
std::optional<Thread> ProcessTracker::stand_in_for(const SampleEvent& sample) const {
  if (sample.pid <= 0) return Thread{.process_name = sample.pid < 0 ? "[exiting]" : "[outside]"};
  const std::string* exited = sample.in_kernel ? table_.name_after_exit(sample.tid) : nullptr;
  return exited == nullptr ? std::nullopt : std::optional(Thread{.pid = sample.pid, .process_name = *exited});
}

const std::string* ProcessTracker::name_for(const LossEvent& loss) {
  if (const auto known = table_.all().find(loss.pid); known != table_.all().end()) return &known->second.name;
  const std::string* exited = table_.name_after_exit(loss.tid);
  return exited != nullptr || loss.pid <= 0 ? exited : &table_.get(loss.pid).name;
}

void ProcessTracker::describe_frames(Cut& cut) const {
  jit_.describe_frames(cut);
  for (const RawFrame& frame : cut.frames) {
    if (frame.kind == RawFrame::Kind::kFile && !cut.modules.contains(frame.owner))
      cut.modules[frame.owner] = &modules_.at(frame.owner);
  }
}

void ProcessTracker::release(Nanoseconds start, Cut& cut) {
  absl::flat_hash_set<const Module*> used{cut.program};
  std::vector<int32_t> running;
  for (const auto& [id, module] : cut.modules) used.insert(module);
  for (const auto& [pid, process] : table_.all()) {
    running.push_back(pid);
    used.insert(process.program);
    for (const Mapping& mapping : process.space.mappings()) used.insert(mapping.module);
  }
  // One that has been opened since the period's start may be in an event that is still queued.
  modules_.release(
      start, [&](const Module& each) { return used.contains(&each); }, running, released_);
  cut.released = released_;
}

}  // namespace prof
