// Follows the allocations of processes that have not preloaded the shim, by putting the agent into them.
#pragma once

#include <mutex>
#include <set>

#include "core/heap/diverter.h"
#include "core/heap/inject/guardian.h"
#include "core/heap/inject/stopped_process.h"

namespace prof {

/// Any thread may use it.
class Injection {
 public:
  /// With `leaves`, the processes are put back as they were at the end; it must then be made before any thread. The
  /// references must outlive it.
  Injection(HeapRing& ring, ModuleTable& modules, Warnings& warnings, bool leaves);
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;
  ~Injection() { leave(); }

  /// Diverts those of a running process's allocators that are not yet. `recipe` may be null. Throws Error.
  void enter(int32_t pid, const Recipe* recipe);
  /// The same for a static program, which `start` lets the process exec. A failure is a warning.
  void enter_at_exec(int32_t pid, absl::FunctionRef<void()> start);
  /// Whether it has been entered since it was last asked about.
  bool forget(int32_t pid);
  /// When the latest process was entered. A child that is born later has the agent from its parent.
  Nanoseconds last_entry() const { return last_entry_; }
  void leave();

 private:
  class Visit;

  HeapRing& ring_;
  ModuleTable& modules_;
  Warnings& warnings_;
  std::atomic<Nanoseconds> last_entry_ = 0;

  std::mutex mutex_;  ///< Guards the rest.
  Diverter diverter_;
  std::optional<Guardian> guardian_;
  std::optional<uint64_t> pid_namespace_;
  std::set<int32_t> entered_;
};

}  // namespace prof
