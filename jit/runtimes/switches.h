// Switches the runtimes' JIT files on for a command, and removes afterwards what was written because of that.
#pragma once

#include "jit/files/jit_files.h"
#include "jit/runtimes/runtime.h"

namespace prof {

struct JitOptions {
  bool is_off = false;       ///< No runtime is switched, asked or read. Files that are there are still read.
  bool walks_itself = true;  ///< Another unwinder's frames cannot be read from a runtime.
  std::set<std::string> opted_in;
  bool keep_files = false;
};

/// One thread at a time may use it.
class JitSwitches {
 public:
  /// `command` is empty for an attach.
  JitSwitches(JitOptions options, const std::vector<std::string>& command);
  JitSwitches(const JitSwitches&) = delete;
  JitSwitches& operator=(const JitSwitches&) = delete;
  ~JitSwitches();

  const JitOptions& options() const { return options_; }
  /// The command and environment to start.
  const Launch& launch() const { return launch_; }

  /// Removes a process's files if prof caused them, which `was_asked` says that it did. If the process is still
  /// running, that waits for the destructor.
  void clear_up(const Runtime& runtime, const JitFiles& files, bool was_asked, bool is_running);

  /// Removes the by-products that a running process has open, before it can come across them in its own folder.
  void sweep(const Runtime& runtime, const ProcessView& process) const;

 private:
  bool are_files_ours(const Runtime& runtime, const ProcessView& process, bool was_asked) const;
  struct Leftovers {
    const Runtime* runtime = nullptr;
    ProcessView view;
    std::string map_name;
    std::vector<std::string> dump_paths;
  };
  static void remove(const Leftovers& leftovers);

  JitOptions options_;
  std::string users_command_;
  Launch launch_;
  std::set<const Runtime*> switched_on_;
  std::vector<Leftovers> deferred_;
};

}  // namespace prof
