// The processes being profiled, as they stood at the time of the latest event.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "core/source/events.h"

namespace prof {

struct Process {
  struct Thread {
    std::string name;
    /// Free for the table's user. It is cleared when the thread or its process gets a new name.
    std::optional<uint32_t> label;
    std::optional<uint32_t> latest;  ///< Also free: what its latest sample was counted as.
  };

  int32_t pid = 0;
  /// Tells apart the programs that run under one pid, before and after an exec or a reuse of the number.
  uint32_t image = 0;
  std::string name;
  AddressSpace space;
  std::map<int32_t, Thread> threads;
  /// Since its exec it has not been seen in its new code, so its registers may be those of the old program.
  bool in_exec = false;
  /// Records were lost, so its mappings are to be read again.
  bool stale = false;
  bool is_missing = false;  ///< From /proc.
};

/// One thread at a time may use it. Events must come in time order.
class ProcessTable {
 public:
  /// Unless `is_live`, the events are all that is known, and /proc is not asked.
  explicit ProcessTable(ModuleTable& modules, bool is_live = true) : modules_(modules), is_live_(is_live) {}

  /// A process that no event has announced is read from /proc.
  Process& get(int32_t pid);
  /// Reads only its name for now, in case it is gone by the time it is asked for.
  void note_name(int32_t pid);
  Process::Thread& thread(Process& process, int32_t tid);
  const std::map<int32_t, Process>& all() const { return processes_; }
  std::map<int32_t, Process>& all() { return processes_; }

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
  Process& start_image(int32_t pid);
  void read_from_proc(Process& process);

  ModuleTable& modules_;
  bool is_live_;
  std::map<int32_t, Process> processes_;
  uint32_t images_ = 0;
  std::map<int32_t, std::string> exited_;  ///< By tid.
  std::deque<int32_t> exit_order_;
};

}  // namespace prof
