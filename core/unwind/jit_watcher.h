// What the collector tells whoever follows the files in which runtimes describe their generated code.
#pragma once

#include "core/process/process_table.h"
#include "core/unwind/jit_unwind_info.h"

namespace prof {

/// All calls come from the unwinding thread.
class JitWatcher : public JitUnwindInfo {
 public:
  /// A process was there before the recording, or its start was lost.
  virtual void on_found(const Process& process) = 0;
  virtual void on_fork(const Process& child, const Process& parent, Nanoseconds time) = 0;
  virtual void on_exec(const Process& process, Nanoseconds time) = 0;
  virtual void on_mapping(const Process& process, const MapEvent& mapping) = 0;
  virtual void on_sample(const Process& process, bool has_generated_code) = 0;
  virtual void on_exit(int32_t pid) = 0;
  /// Called before each batch of events.
  virtual void poll() = 0;
};

}  // namespace prof
