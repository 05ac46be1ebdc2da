// The processes being profiled, as they stood at the time of the latest event.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/process/process_events.h"

namespace prof {

struct Process {
  int32_t pid = 0;
  /// Tells apart the programs that run under one pid, before and after an exec or a reuse of the number.
  uint32_t image = 0;
  std::string name;
  AddressSpace space;
  const Module* program = nullptr;         ///< The first file that it mapped.
  std::map<int32_t, std::string> threads;  ///< Their names.
  /// Since its exec it has not been seen in its new code, so its registers may be those of the old program.
  bool in_exec = false;
  /// Records were lost, so its mappings are to be read again.
  bool stale = false;
  bool is_missing = false;  ///< From /proc.
};

/// One thread at a time may use it. Events must come in time order.
class ProcessTable {
 public:
  /// Gets what /proc has listed of a process that was there before the recording, or whose records may have been lost.
  using OnListed = std::function<void(const Process&, std::span<const MappedFile>)>;

  /// Without `on_listed`, the events are all that is known, and /proc is not asked.
  explicit ProcessTable(ModuleTable& modules, OnListed on_listed = {})
      : modules_(modules), on_listed_(std::move(on_listed)) {}

  /// A process that no event has announced is read from /proc.
  Process& get(int32_t pid);
  /// Reads only its name for now, in case it is gone by the time it is asked for.
  void note_name(int32_t pid);
  const std::string& name_of_thread(Process& process, int32_t tid);
  const std::map<int32_t, Process>& all() const { return processes_; }

  void apply(const MapEvent& event);
  void apply(const ForkEvent& event);
  void apply(const NameEvent& event);
  /// Returns the process's image if that was its last thread.
  std::optional<uint32_t> apply(const ExitEvent& event);
  void mark_all_stale();

  /// The name of the process of a thread that has just ended; null if it has not. An event that follows a whole CPU
  /// goes on sampling a thread after its exit has been reported.
  const std::string* name_after_exit(int32_t tid) const;
  /// The processes that were gone at the last call too, and whose exit has not been reported since.
  std::vector<int32_t> vanished();

 private:
  bool is_live() const { return on_listed_ != nullptr; }
  Process& start_image(int32_t pid);
  void read_from_proc(Process& process);

  ModuleTable& modules_;
  OnListed on_listed_;
  std::map<int32_t, Process> processes_;
  uint32_t images_ = 0;
  std::map<int32_t, std::string> exited_;  ///< By tid.
  std::deque<int32_t> exit_order_;
};

}  // namespace prof
