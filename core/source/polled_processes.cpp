#include "core/source/polled_processes.h"

#include "core/process/procfs.h"

namespace prof {

void PolledProcesses::look_at(int32_t pid, Nanoseconds time, bool has_just_started, EventSource::Sink& sink) {
  if (has_just_started) known_.erase(pid);
  const auto [entry, is_new] = known_.try_emplace(pid);
  Known& known = entry->second;
  if (time < known.read_at) return;
  known.read_at = now();
  if (is_new) sink.take({time, NameEvent{pid, pid, thread_name(pid, pid), has_just_started}});
  decltype(known.mappings) current;
  for (const MappedFile& mapped : executable_mappings(pid)) {
    const auto key =
        current.insert({mapped.range.start.value, mapped.range.end.value, mapped.offset.value, mapped.inode}).first;
    if (!known.mappings.contains(*key)) sink.take({time, MapEvent{pid, resolve_mapping(mapped, modules_)}});
  }
  known.mappings = std::move(current);
}

std::vector<int32_t> PolledProcesses::ended() const {
  std::vector<int32_t> ended;
  for (const auto& [pid, known] : known_) {
    if (has_exited(pid)) ended.push_back(pid);
  }

  return ended;
}

}  // namespace prof
