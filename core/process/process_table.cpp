#include "core/process/process_table.h"

#include "core/process/moved_text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

void add_mapping(Process& process, const Mapping& mapping, bool is_live = true) {
  if (process.program == nullptr) process.program = mapping.module;
  const Mapping* old = mapping.elf() == nullptr ? process.space.find(mapping.range.start) : nullptr;
  if (old == nullptr || !is_still_text_of(*old, mapping.range, is_live ? process.pid : 0))
    return process.space.add(mapping);
  // The last huge page may reach beyond the text.
  if (mapping.module == nullptr) process.space.add({.range = {old->range.end, mapping.range.end}});
}

}  // namespace

Process& ProcessTable::start_image(int32_t pid) { return processes_[pid] = Process{.pid = pid, .image = images_++}; }

void ProcessTable::read_from_proc(Process& process) {
  process.stale = false;
  const std::vector<MappedFile> mappings = executable_mappings(process.pid);
  for (const MappedFile& mapped : mappings) add_mapping(process, resolve_mapping(mapped, modules_));
  for (const int32_t tid : list_threads(process.pid)) name_of_thread(process, tid);
  if (const std::string name = thread_name(process.pid, process.pid); !name.empty()) process.name = name;
  on_listed_(process, mappings);
}

Process& ProcessTable::get(int32_t pid) {
  const auto known = processes_.find(pid);
  Process& process = known != processes_.end() ? known->second : start_image(pid);
  if (is_live() && (process.stale || process.name.empty())) read_from_proc(process);
  if (process.name.empty()) process.name = "pid-" + std::to_string(process.pid);
  return process;
}

void ProcessTable::note_name(int32_t pid) {
  Process& process = start_image(pid);
  process.name = thread_name(pid, pid);
  process.stale = true;
}

const std::string& ProcessTable::name_of_thread(Process& process, int32_t tid) {
  const auto [thread, is_new] = process.threads.try_emplace(tid);
  if (is_new && is_live()) thread->second = thread_name(process.pid, tid);
  if (thread->second.empty()) thread->second = process.name;
  return thread->second;
}

void ProcessTable::apply(const MapEvent& event) { add_mapping(get(event.pid), event.mapping, is_live()); }

void ProcessTable::apply(const ForkEvent& event) {
  Process& parent = get(event.parent_pid);
  const std::string name = name_of_thread(parent, event.parent_tid);
  Process* home = &parent;
  if (event.pid != event.parent_pid) {
    home = &start_image(event.pid);
    home->name = parent.name;
    home->space = parent.space;
    home->program = parent.program;
  }
  home->threads[event.tid] = name;
  exited_.erase(event.tid);
}

void ProcessTable::apply(const NameEvent& event) {
  Process& process = event.is_exec ? start_image(event.pid) : get(event.pid);
  if (event.is_exec) process.in_exec = true;
  if (event.tid == event.pid && !event.name.empty()) process.name = event.name;
  process.threads[event.tid] = event.name;
  exited_.erase(event.tid);
}

std::optional<uint32_t> ProcessTable::apply(const ExitEvent& event) {
  const auto known = processes_.find(event.pid);
  if (known == processes_.end()) return std::nullopt;
  constexpr size_t kExitsKept = 1024;
  exited_[event.tid] = known->second.name;
  exit_order_.push_back(event.tid);
  if (exit_order_.size() > kExitsKept) {
    exited_.erase(exit_order_.front());
    exit_order_.pop_front();
  }
  known->second.threads.erase(event.tid);
  if (!known->second.threads.empty() && event.tid != ExitEvent::kAllThreads) return std::nullopt;
  return processes_.extract(known).mapped().image;
}

const std::string* ProcessTable::name_after_exit(int32_t tid) const {
  const auto found = exited_.find(tid);
  return found == exited_.end() ? nullptr : &found->second;
}

std::vector<int32_t> ProcessTable::vanished() {
  std::vector<int32_t> pids;
  for (auto& [pid, process] : processes_) {
    if (std::exchange(process.is_missing, has_exited(pid))) pids.push_back(pid);
  }
  return pids;
}

void ProcessTable::mark_all_stale() {
  for (auto& [pid, process] : processes_) process.stale = true;
}

}  // namespace prof
